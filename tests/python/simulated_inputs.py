"""Small simulated inputs, as vendors and other programs write them.

Every tissue has four planted domains, stored in obs["label"] or in a truth.csv (barcode, label, x,
y, total_counts). Each `write_NAME` function writes below `output_directory / NAME`.
"""

import gzip
import json
import shutil
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import sparse

DOMAIN_COUNT = 4
SPOT_SPACING = 100.0


# Simulation


def simulate_profiles(rng: Generator, gene_count: int = 100) -> NDArray[np.float64]:
    """Return the gene frequencies of each domain.

    They differ so little that neighbours improve the labels.
    """
    weights = rng.lognormal(0, 0.5, gene_count) * rng.lognormal(0, 0.2, (DOMAIN_COUNT, gene_count))
    return weights / weights.sum(axis=1, keepdims=True)


def simulate_tissue(
    rng: Generator,
    profiles: NDArray[np.float64] | None = None,
    *,
    side_length: int = 28,
    angle: float = 0.0,
    positions: NDArray[np.float64] | None = None,
) -> ad.AnnData:
    """Return Poisson counts in four wavy stripes, rotated by `angle` radians.

    `positions` defaults to a jittered square grid of `side_length` by `side_length` spots.
    """
    if profiles is None:
        profiles = simulate_profiles(rng)
    if positions is None:
        grid = np.indices((side_length, side_length)).reshape(2, -1).T
        positions = np.round((grid + rng.uniform(0.2, 0.8, grid.shape)) * SPOT_SPACING)
    x, y = ((positions - positions.min(axis=0)) / np.ptp(positions, axis=0)).T
    rotated_x, rotated_y = (
        x * np.cos(angle) + y * np.sin(angle),
        y * np.cos(angle) - x * np.sin(angle),
    )
    domains = pd.qcut(rotated_x + 0.04 * np.sin(7 * rotated_y), DOMAIN_COUNT, labels=False)
    counts = rng.poisson(profiles[domains] * rng.gamma(20, 6, (len(positions), 1)))
    return ad.AnnData(
        sparse.csr_matrix(counts.astype(np.float32)),
        obs=pd.DataFrame(
            {"label": pd.Categorical([f"DOMAIN-{domain + 1}" for domain in domains])},
            index=make_names("SPOT-", len(positions)),
        ),
        var=pd.DataFrame(index=make_names("GENE-", profiles.shape[1])),
        obsm={"spatial": positions},
    )


def simulate_sections(rng: Generator, section_count: int = 3) -> dict[str, ad.AnnData]:
    """Return sections of equal domains and coordinate ranges, and stripes at different angles."""
    profiles = simulate_profiles(rng)
    return {
        name: simulate_tissue(
            rng, profiles, side_length=22, angle=2 * np.pi * index / section_count
        )
        for index, name in enumerate(make_names("SECTION-", section_count))
    }


def simulate_visium(
    rng: Generator, profiles: NDArray[np.float64] | None = None, first_column: int = 0
) -> tuple[ad.AnnData, pd.DataFrame]:
    """Return a filtered matrix and its tissue_positions table.

    The array has 30 rows of 32 spots, and the tissue covers 24 spots of each row from
    `first_column`. As on real slides, every array has the same barcodes, and every image has its
    own pixel offset.
    """
    row, column = np.indices((30, 32)).reshape(2, -1)
    array_column = 2 * column + row % 2
    in_tissue = (first_column <= column) & (column < first_column + 24)
    pixels = np.c_[array_column * 50, row * 87] + rng.integers(500, 1500, 2)
    barcodes = [
        np.base_repr(index, 4).zfill(16).translate(str.maketrans("0123", "ACGT"))
        for index in range(len(row))
    ]
    table = pd.DataFrame(
        {
            "barcode": [f"{barcode}-1" for barcode in barcodes],
            "in_tissue": in_tissue.astype(np.uint8),
            "array_row": row,
            "array_col": array_column,
            "pxl_row_in_fullres": pixels[:, 1],
            "pxl_col_in_fullres": pixels[:, 0],
        }
    )
    tissue = simulate_tissue(rng, profiles, positions=pixels[in_tissue].astype(float))
    tissue.obs_names = table["barcode"][in_tissue].tolist()
    return tissue, table


def make_names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]


# File formats


def make_directory(path: Path) -> Path:
    path.mkdir(parents=True, exist_ok=True)
    return path


def save_h5ad(path: Path, tissue: ad.AnnData, **options: Any) -> None:
    tissue.write_h5ad(path, compression="gzip", **options)


def save_gzip(path: Path, content: bytes) -> None:
    path.write_bytes(gzip.compress(content, mtime=0))


def save_truth(path: Path, tissue: ad.AnnData) -> None:
    x, y = np.round(tissue.obsm["spatial"], 2).T
    total_counts = tissue.to_df().sum(axis=1).astype(int)
    tissue.obs[["label"]].assign(x=x, y=y, total_counts=total_counts).to_csv(
        path, index_label="barcode"
    )


def save_tenx_matrix(path: Path, tissue: ad.AnnData, genomes: Sequence[str] | None = None) -> None:
    """Write the HDF5 matrix of Cell Ranger 3 and later: features by barcodes, as CSC."""
    matrix = sparse.csr_matrix(tissue.X)
    arrays = {
        "barcodes": np.array(list(tissue.obs_names), dtype="S"),
        "data": matrix.data.astype(np.int32),
        "indices": matrix.indices.astype(np.int64),
        "indptr": matrix.indptr.astype(np.int64),
        "shape": np.array([tissue.n_vars, tissue.n_obs], dtype=np.int32),
        "features/_all_tag_keys": np.array(["genome"], dtype="S"),
        "features/id": np.array([f"{name}-ID" for name in tissue.var_names], dtype="S"),
        "features/name": np.array(list(tissue.var_names), dtype="S"),
        "features/feature_type": np.array(["Gene Expression"] * tissue.n_vars, dtype="S"),
        "features/genome": np.array(genomes or ["GRCh38"] * tissue.n_vars, dtype="S"),
    }
    with h5py.File(path, "w") as file:
        file.attrs.update(filetype="matrix", version=2)
        file.attrs.update(library_ids=np.array(["LIBRARY-1"], dtype="S"), original_gem_groups=[1])
        for name, values in arrays.items():
            file.create_dataset(f"matrix/{name}", data=values, compression="gzip", shuffle=True)


def encode_scale_factors(**additional_factors: float) -> bytes:
    factors = {
        "tissue_hires_scalef": 0.4,
        "tissue_lowres_scalef": 0.12,
        "spot_diameter_fullres": 55.0,
    }
    return json.dumps(factors | additional_factors).encode()


def save_visium(
    directory: Path,
    tissue: ad.AnnData,
    positions: pd.DataFrame,
    genomes: Sequence[str] | None = None,
) -> None:
    """Write Space Ranger's `outs` without the images, and truth.csv."""
    spatial_directory = make_directory(directory / "spatial")
    save_tenx_matrix(directory / "filtered_feature_bc_matrix.h5", tissue, genomes)
    positions.to_csv(spatial_directory / "tissue_positions.csv", index=False)
    (spatial_directory / "scalefactors_json.json").write_bytes(encode_scale_factors())
    save_truth(directory / "truth.csv", tissue)


def annotate_regions(table: ad.AnnData, region_key: str, instance_key: str) -> None:
    """Record the columns of obs that link a SpatialData table to its spatial elements."""
    regions = list(table.obs[region_key].cat.categories)
    table.uns["spatialdata_attrs"] = {
        "region": regions if len(regions) > 1 else regions[0],
        "region_key": region_key,
        "instance_key": instance_key,
    }


def save_spatialdata(path: Path, table: ad.AnnData, circles: pd.DataFrame | None = None) -> None:
    """Write a SpatialData store with `tables/table` and, from the columns x, y and radius,
    `shapes/cell_circles`.
    """
    root = zarr.open_group(path, mode="w", attributes={"spatialdata_attrs": {"version": "0.2"}})
    tables = root.create_group("tables")
    ad.io.write_elem(tables, "table", table)
    table_attributes = {"spatialdata-encoding-type": "ngff:regions_table", "version": "0.2"}
    tables["table"].attrs.update(table_attributes | table.uns["spatialdata_attrs"])
    if circles is not None:
        axes = [{"name": name, "type": "space", "unit": "unit"} for name in "xy"]
        identity = {
            "type": "identity",
            "input": {"name": "xy", "axes": axes},
            "output": {"name": "global", "axes": axes},
        }
        attributes: dict[str, Any] = {
            "encoding-type": "ngff:shapes",
            "axes": ["x", "y"],
            "coordinateTransformations": [identity],
            "spatialdata_attrs": {"version": "0.3"},
        }
        root.create_group("shapes").create_group("cell_circles", attributes=attributes)
        # GeoParquet stores each point as well-known binary: byte order, geometry type, x, y.
        points = [
            struct.pack("<BIdd", 1, 1, x, y)
            for x, y in zip(circles["x"], circles["y"], strict=True)
        ]
        shapes = pa.Table.from_pandas(circles.assign(geometry=points)[["geometry", "radius"]])
        geometry = {"encoding": "WKB", "crs": None, "geometry_types": ["Point"]}
        geo = {"version": "1.0.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
        shapes = shapes.replace_schema_metadata(shapes.schema.metadata | {b"geo": json.dumps(geo)})
        pq.write_table(shapes, path / "shapes/cell_circles/shapes.parquet")
    zarr.consolidate_metadata(path)


def rewrite_zarr_array(store: Path, name: str, **options: Any) -> list[Path]:
    """Store the array `name` again with the `options` of `create_array`, and return its chunk
    files.
    """
    root = zarr.open_group(store, mode="r+", use_consolidated=False)
    array = zarr.open_array(store / name, mode="r")
    root.create_array(
        name, data=np.asarray(array), attributes=array.attrs.asdict(), overwrite=True, **options
    )
    zarr.consolidate_metadata(store)
    return sorted(path for path in (store / name / "c").rglob("*") if path.is_file())


def make_records(**fields: tuple[str, Any]) -> NDArray[np.void]:
    """Return a structured array from `name=(dtype, values)`. The first field sets the length."""
    row_count = len(next(iter(fields.values()))[1])
    records = np.zeros(row_count, dtype=[(name, dtype) for name, (dtype, _) in fields.items()])
    for name, (_, values) in fields.items():
        records[name] = values
    return records


# Ambiguous, mismatched and incomplete inputs


def write_cosmx_local_positions(output_directory: Path, rng: Generator) -> None:
    """Nine CosMx fields of view, as squidpy and spatialdata-io store them.

    obsm["spatial"] is local to each field.
    """
    directory = make_directory(output_directory / "cosmx_local_positions")
    tissue = simulate_tissue(rng, side_length=27)
    global_positions = tissue.obsm["spatial"]
    field_offsets, tissue.obsm["spatial"] = np.divmod(global_positions, 9 * SPOT_SPACING)
    fields = (field_offsets @ [1, 3] + 1).astype(int).astype(str)
    tissue.obs["fov"] = pd.Categorical(fields)
    tissue.obs["cell_ID"] = tissue.obs.groupby("fov").cumcount() + 1
    tissue.obs_names = [
        f"{cell}_{field}" for cell, field in zip(tissue.obs["cell_ID"], fields, strict=True)
    ]

    table = tissue.copy()
    table.obsm["global"] = global_positions
    table.obs["fov_labels"] = pd.Categorical([f"{field}_labels" for field in fields])
    annotate_regions(table, "fov_labels", "cell_ID")
    save_spatialdata(directory / "spatialdata.zarr", table)

    tissue.obsm["spatial_fov"] = global_positions
    tissue.obs[["CenterX_global_px", "CenterY_global_px"]] = global_positions
    library = {"images": {}, "scalefactors": {"tissue_hires_scalef": 1, "spot_diameter_fullres": 1}}
    tissue.uns["spatial"] = dict.fromkeys(tissue.obs["fov"].cat.categories, library)
    save_h5ad(directory / "squidpy.h5ad", tissue)


def write_overlaid_sections(output_directory: Path, rng: Generator) -> None:
    """Three sections with one coordinate range in one file.

    The variants differ in where the section names are stored.
    """
    sections = simulate_sections(rng)

    def concatenate_sections(sample_key: str | None) -> ad.AnnData:
        study = ad.concat(sections, label=sample_key, index_unique="_")
        study.obs_names = make_names("SPOT-", study.n_obs)
        return study

    region = concatenate_sections("region")
    region.obs["instance_id"] = region.obs.groupby("region").cumcount()
    annotate_regions(region, "region", "instance_id")

    library_keys = concatenate_sections("capture_area")
    library_keys.uns["spatial"] = {
        name: {"scalefactors": json.loads(encode_scale_factors())} for name in sections
    }

    z_coordinate = concatenate_sections("sample")
    z_coordinate.obsm["spatial"] = np.c_[
        z_coordinate.obsm["spatial"], z_coordinate.obs["sample"].cat.codes
    ]

    missing_value = concatenate_sections("sample")
    missing_value.obs.loc[rng.choice(missing_value.obs_names), "sample"] = None

    variants = {
        "region": region,
        "library_keys": library_keys,
        "z_coordinate": z_coordinate,
        "missing_value": missing_value,
        "no_column": concatenate_sections(None),
    }
    for variant, study in variants.items():
        save_h5ad(output_directory / f"overlaid_sections_{variant}.h5ad", study)


def write_wrong_positions_file(output_directory: Path, rng: Generator) -> None:
    """Two Visium samples in one directory.

    Their tissues have two thirds of their barcodes in common.
    """
    profiles = simulate_profiles(rng)
    samples = {
        "P1": simulate_visium(rng, profiles),
        "P1_meta": simulate_visium(rng, profiles, first_column=8),
    }
    flat_directory = make_directory(output_directory / "wrong_positions_file/flat")
    for name, (tissue, positions) in samples.items():
        save_tenx_matrix(flat_directory / f"{name}_filtered_feature_bc_matrix.h5", tissue)
        save_gzip(
            flat_directory / f"{name}_tissue_positions.csv.gz",
            positions.to_csv(index=False).encode(),
        )
    save_truth(flat_directory / "truth.csv", samples["P1"][0])

    outs_directory = output_directory / "wrong_positions_file/outs"
    save_visium(outs_directory, *samples["P1"])
    save_tenx_matrix(outs_directory / "B_filtered_feature_bc_matrix.h5", samples["P1_meta"][0])


def write_human_with_mouse(output_directory: Path, rng: Generator) -> None:
    """The same 300 genes as GENE-1 and as Gene-1. Only the 8 symbols G1 to G8 are spelled alike."""
    directory = make_directory(output_directory / "human_with_mouse")
    profiles = simulate_profiles(rng, gene_count=300)
    for species, prefix in {"human": "GENE-", "mouse": "Gene-"}.items():
        tissue = simulate_tissue(rng, profiles, side_length=22)
        tissue.var_names = make_names("G", 8) + make_names(prefix, 292)
        save_h5ad(directory / f"{species}.h5ad", tissue)


def write_two_genomes(output_directory: Path, rng: Generator) -> None:
    """A Visium xenograft with 100 features of GRCh38 and 60 of mm10 in one `matrix` group."""
    tissue, positions = simulate_visium(rng, simulate_profiles(rng, gene_count=160))
    tissue.var_names = make_names("GRCh38_GENE-", 100) + make_names("mm10___Gene-", 60)
    save_visium(
        output_directory / "two_genomes", tissue, positions, ["GRCh38"] * 100 + ["mm10"] * 60
    )


def write_incomplete_zarr(output_directory: Path, rng: Generator) -> None:
    """Zarr 3 stores without the chunks of obsm/spatial, without half of X/indices, or with a wrong
    CRC-32C in X/data.
    """
    tissue = simulate_tissue(rng)
    stores = {
        name: output_directory / f"incomplete_zarr_{name}.zarr"
        for name in ("positions", "indices", "checksum")
    }
    tissue.write_zarr(stores["positions"])
    shutil.rmtree(stores["positions"] / "obsm/spatial/c")

    tissue.write_zarr(stores["indices"])
    chunk_files = rewrite_zarr_array(stores["indices"], "X/indices", chunks=(8192,))
    for chunk_file in chunk_files[len(chunk_files) // 2 :]:
        chunk_file.unlink()

    # Without compression, only the checksum can show that the first count was overwritten.
    tissue.X = tissue.X.astype(np.uint8)
    tissue.write_zarr(stores["checksum"])
    chunk_file = rewrite_zarr_array(
        stores["checksum"], "X/data", compressors=[zarr.codecs.Crc32cCodec()]
    )[0]
    chunk_file.write_bytes(bytes([255]) + chunk_file.read_bytes()[1:])


def write_small_fractional_counts(output_directory: Path, rng: Generator) -> None:
    """Counts after an ambient RNA correction: fractional, below 16, and not logarithms."""
    tissue = simulate_tissue(rng, side_length=24)
    tissue.X.data = (np.minimum(tissue.X.data, 15) * rng.uniform(0.6, 1, tissue.X.nnz)).astype(
        np.float32
    )
    save_h5ad(output_directory / "small_fractional_counts.h5ad", tissue)


def write_spike_ins(output_directory: Path, rng: Generator) -> None:
    """100 genes, 10 ERCC-* and 10 DEPRECATED_* features: typed "Gene Expression" in `outs`, untyped
    in the .h5ad.
    """
    tissue, positions = simulate_visium(rng, simulate_profiles(rng, gene_count=120))
    spike_ins = [f"ERCC-{number:05}" for number in range(1, 11)]
    tissue.var_names = make_names("GENE-", 100) + spike_ins + make_names("DEPRECATED_GENE-", 10)
    save_visium(output_directory / "spike_ins/outs", tissue, positions)
    save_h5ad(output_directory / "spike_ins/untyped.h5ad", tissue)


# Current formats


def write_gzipped_parquet(output_directory: Path, rng: Generator) -> None:
    """Visium HD and Xenium as GEO serves them: flat, with a prefix, and with gzipped Parquet
    tables.
    """
    directory = make_directory(output_directory / "gzipped_parquet/visium_hd")
    row, column = np.indices((28, 28), dtype=np.uint32).reshape(2, -1)
    bins = simulate_tissue(rng, positions=np.c_[column, row] * 32.0 + 1000)
    bins.obs_names = [f"s_008um_{y:05}_{x:05}-1" for y, x in zip(row, column, strict=True)]
    x, y = bins.obsm["spatial"].T
    positions = pd.DataFrame({"barcode": bins.obs_names, "in_tissue": np.uint8(1)}).assign(
        array_row=row, array_col=column, pxl_row_in_fullres=y, pxl_col_in_fullres=x
    )
    save_tenx_matrix(directory / "GSM0000001_filtered_feature_bc_matrix.h5", bins)
    save_gzip(directory / "GSM0000001_tissue_positions.parquet.gz", positions.to_parquet())
    scale_factors = encode_scale_factors(
        spot_diameter_fullres=32.0, bin_size_um=8.0, microns_per_pixel=0.25
    )
    save_gzip(directory / "GSM0000001_scalefactors_json.json.gz", scale_factors)
    save_truth(directory / "truth.csv", bins)

    directory = make_directory(output_directory / "gzipped_parquet/xenium")
    cells = simulate_tissue(rng)
    cells.obsm["spatial"] = cells.obsm["spatial"] / 10
    hexadecimal_letters = str.maketrans("0123456789abcdef", "abcdefghijklmnop")
    cells.obs_names = [
        f"{index:08x}".translate(hexadecimal_letters) + "-1" for index in range(cells.n_obs)
    ]
    x, y = cells.obsm["spatial"].T
    total_counts = cells.to_df().sum(axis=1).to_numpy(dtype=int)
    table = pd.DataFrame({"cell_id": cells.obs_names, "x_centroid": x, "y_centroid": y}).assign(
        transcript_counts=total_counts,
        control_probe_counts=0,
        control_codeword_counts=0,
        total_counts=total_counts,
        cell_area=80.0,
        nucleus_area=30.0,
    )
    save_tenx_matrix(directory / "GSM0000002_cell_feature_matrix.h5", cells)
    save_gzip(directory / "GSM0000002_cells.parquet.gz", table.to_parquet())
    save_gzip(directory / "GSM0000002_cells.csv.gz", table.to_csv(index=False).encode())
    save_truth(directory / "truth.csv", cells)


def write_anndata_014(output_directory: Path, rng: Generator) -> None:
    """AnnData written with compat="0.14", and a file whose obs has the encoding-version 9.9.9."""
    tissue = simulate_tissue(rng)
    unknown_version_path = output_directory / "anndata_014_unknown_version.h5ad"
    save_h5ad(unknown_version_path, tissue)
    with h5py.File(unknown_version_path, "r+") as file:
        file["obs"].attrs["encoding-version"] = "9.9.9"

    tissue.obs["L2/3"] = rng.random(tissue.n_obs)
    tissue.uns["settings"] = {"counts/spot": 120}
    save_h5ad(output_directory / "anndata_014_hdf5.h5ad", tissue, compat="0.14")
    tissue.write_zarr(output_directory / "anndata_014_zarr.zarr", compat="0.14")


def write_segmented_cells(output_directory: Path, rng: Generator) -> None:
    """Space Ranger 4's segmented_outputs.

    The GeoJSON has 625 cells, of which 600 are in the filtered matrix.
    """
    directory = make_directory(output_directory / "segmented_cells/segmented_outputs")
    tissue = simulate_tissue(rng, side_length=25)
    cell_ids = (rng.permutation(tissue.n_obs) + 1).tolist()
    tissue.obs_names = [f"cellid_{cell_id:09}-1" for cell_id in cell_ids]
    # The ring is closed and point-symmetric, so its centroid is the origin.
    ring = np.array([[10, 0], [5, 8], [-5, 8], [-10, 0], [-5, -8], [5, -8], [10, 0]])
    features = [
        {
            "type": "Feature",
            "geometry": {
                "type": "Polygon",
                "coordinates": [(centroid + ring * rng.integers(4, 9) / 4).tolist()],
            },
            "properties": {"cell_id": cell_id},
        }
        for cell_id, centroid in zip(cell_ids, tissue.obsm["spatial"], strict=True)
    ]
    collection = {"type": "FeatureCollection", "features": features}
    (directory / "cell_segmentations.geojson").write_text(
        json.dumps(collection, separators=(",", ":"))
    )
    filtered = tissue[sorted(rng.choice(tissue.obs_names, 600, replace=False))].copy()
    save_tenx_matrix(directory / "filtered_feature_cell_matrix.h5", filtered)
    scale_factors = encode_scale_factors(microns_per_pixel=0.25)
    (make_directory(directory / "spatial") / "scalefactors_json.json").write_bytes(scale_factors)
    save_truth(directory.parent / "truth.csv", filtered)


def write_spatialdata_shapes(output_directory: Path, rng: Generator) -> None:
    """A SpatialData table without obsm["spatial"].

    Its circles are in shapes/, in another row order.
    """
    directory = make_directory(output_directory / "spatialdata_shapes")
    table = simulate_tissue(rng)
    save_truth(directory / "truth.csv", table)
    instance_ids = rng.permutation(table.n_obs) + 1000
    table.obs["region"] = pd.Categorical(["cell_circles"] * table.n_obs)
    table.obs["instance_id"] = instance_ids
    annotate_regions(table, "region", "instance_id")
    circles = pd.DataFrame(
        table.obsm.pop("spatial"), columns=["x", "y"], index=instance_ids
    ).assign(radius=20.0)
    save_spatialdata(directory / "study.zarr", table, circles.sample(frac=1, random_state=rng))


def write_seqfish(output_directory: Path, rng: Generator) -> None:
    """One region of Spatial Genomics' seqFISH output, without the images."""
    directory = make_directory(output_directory / "seqfish")
    tissue = simulate_tissue(rng)
    tissue.obs_names = make_names("", tissue.n_obs)
    tissue.to_df().astype(int).to_csv(directory / "Roi1_CellxGene.csv")
    x, y = tissue.obsm["spatial"].T
    cells = {
        "label": tissue.obs_names,
        "area": rng.integers(800, 1600, tissue.n_obs),
        "center_x": x,
        "center_y": y,
    }
    pd.DataFrame(cells).to_csv(directory / "Roi1_CellCoordinates.csv", index=False)
    save_truth(directory / "truth.csv", tissue)


def write_cellbin_gef(output_directory: Path, rng: Generator) -> None:
    """A Stereo-seq cell-bin GEF, version 4: the counts by cell and by gene, with cells sorted into
    square blocks.
    """
    directory = make_directory(output_directory / "cellbin_gef")
    tissue = simulate_tissue(rng, side_length=24)
    tissue.obsm["spatial"] = tissue.obsm["spatial"] // 4
    block_width, blocks_per_side = 256, 3
    blocks = (tissue.obsm["spatial"] // block_width @ [1, blocks_per_side]).astype(int)
    tissue = tissue[np.argsort(blocks, kind="stable")].copy()
    tissue.obs_names = [str(index) for index in range(tissue.n_obs)]
    counts = tissue.X.toarray().astype(int)
    by_cell, by_gene = sparse.csr_matrix(counts), sparse.csc_matrix(counts)
    cells = make_records(
        id=("<u4", np.arange(tissue.n_obs)),
        x=("<i4", tissue.obsm["spatial"][:, 0]),
        y=("<i4", tissue.obsm["spatial"][:, 1]),
        offset=("<u4", by_cell.indptr[:-1]),
        geneCount=("<u2", np.diff(by_cell.indptr)),
        expCount=("<u2", counts.sum(axis=1)),
        dnbCount=("<u2", np.diff(by_cell.indptr)),
        area=("<u2", 100),
        cellTypeID=("<u2", 0),
        clusterID=("<u2", 0),
    )
    genes = make_records(
        geneID=("S64", [f"{name}-ID" for name in tissue.var_names]),
        geneName=("S64", list(tissue.var_names)),
        offset=("<u4", by_gene.indptr[:-1]),
        cellCount=("<u4", np.diff(by_gene.indptr)),
        expCount=("<u4", counts.sum(axis=0)),
        maxMIDcount=("<u2", counts.max(axis=0)),
    )
    # A border has up to 32 vertices relative to its cell's position, padded with 32767.
    borders = np.full((tissue.n_obs, 32, 2), 32767, dtype="<i2")
    borders[:, :4] = [[-5, -5], [5, -5], [5, 5], [-5, 5]]
    datasets = {
        "cell": cells,
        "gene": genes,
        "cellExp": make_records(geneID=("<u4", by_cell.indices), count=("<u2", by_cell.data)),
        "geneExp": make_records(cellID=("<u4", by_gene.indices), count=("<u2", by_gene.data)),
        "cellExon": cells["expCount"],
        "geneExon": genes["expCount"],
        "cellExpExon": by_cell.data.astype("<u2"),
        "geneExpExon": by_gene.data.astype("<u2"),
        "cellBorder": borders,
        "cellTypeList": np.array(["default"], dtype="S32"),
        "blockSize": np.array(
            [block_width, block_width, blocks_per_side, blocks_per_side], dtype="<u4"
        ),
        "blockIndex": np.searchsorted(np.sort(blocks), np.arange(blocks_per_side**2 + 1)).astype(
            "<u4"
        ),
    }
    with h5py.File(directory / "CHIP-1.cellbin.gef", "w") as file:
        file.attrs.update(version=np.array([4], "<u4"), geftool_ver=np.array([1, 1, 2], "<u4"))
        file.attrs.update(
            offsetX=np.array([0], "<i4"),
            offsetY=np.array([0], "<i4"),
            resolution=np.array([500], "<u4"),
        )
        file.attrs.update(
            omics=np.array(["Transcriptomics"], "S32"), bin_type=np.array(["CellBin"], "S32")
        )
        for name, values in datasets.items():
            file.create_dataset(f"cellBin/{name}", data=values, compression="gzip", shuffle=True)
        for axis in "xy":
            file["cellBin/cell"].attrs[f"min{axis.upper()}"] = cells[axis].min(keepdims=True)
            file["cellBin/cell"].attrs[f"max{axis.upper()}"] = cells[axis].max(keepdims=True)
    save_truth(directory / "truth.csv", tissue)


def write_zarr_attributes(output_directory: Path, rng: Generator) -> None:
    """Zarr stores with one additional attribute on the root group, as Python's json module writes
    it.
    """
    tissue = simulate_tissue(rng)
    variants: dict[str, Any] = {
        "nan_list": [np.nan],
        "infinity": np.inf,
        "nan_text": "threshold: NaN",
    }
    for variant, value in variants.items():
        store = output_directory / f"zarr_attributes_{variant}.zarr"
        tissue.write_zarr(store)
        zarr.open_group(store, mode="r+").attrs["quality_control"] = value


# Inputs whose outputs are checked


def write_identifiers(output_directory: Path, rng: Generator) -> None:
    """Two sections and a sample sheet with the columns patient_name, birth_date and mrn."""
    directory = make_directory(output_directory / "identifiers")
    sections = simulate_sections(rng, section_count=2)
    for name, tissue in sections.items():
        save_h5ad(directory / f"{name}.h5ad", tissue)
    sheet = {
        "path": [f"{name}.h5ad" for name in sections],
        "sample": list(sections),
        "patient_name": make_names("NAME-", 2),
        "birth_date": make_names("BIRTH-DATE-", 2),
        "mrn": make_names("MRN-", 2),
    }
    pd.DataFrame(sheet).to_csv(directory / "sheet.csv", index=False)


def write_pandas3_strings(output_directory: Path, rng: Generator) -> None:
    """Indices and columns of pandas 3's `str` dtype (na-value "NaN"), and one column of `string`
    (na-value "NA").
    """
    tissue = simulate_tissue(rng)
    tissue.var_names = make_names("GENE-", 95) + make_names("MT-GENE-", 5)
    tissue.obs["note"] = pd.array([None, *make_names("NOTE-", tissue.n_obs - 1)], dtype="str")
    tissue.obs["nullable_note"] = tissue.obs["note"].astype("string")
    save_h5ad(
        output_directory / "pandas3_strings.h5ad", tissue, convert_strings_to_categoricals=False
    )
