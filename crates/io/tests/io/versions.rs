//! Tests of the file layouts of other vendor versions and pipelines.

use tempfile::TempDir;
use tissuegraph_data::ndarray::array;
use tissuegraph_data::{Dataset, Platform};
use tissuegraph_io::{Needs, ReadOptions, Study, read};

const MATRIX: &str = "%%MatrixMarket matrix coordinate integer general\n1 2 2\n1 1 20\n1 2 30\n";

fn create_directory(files: &[(&str, &str)]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(directory.path().join(name), text).unwrap();
    }
    directory
}

fn open_dataset(directory: &TempDir, name: &str) -> Dataset {
    let input = [directory.path().join(name)];
    let study = Study::open(&input, &ReadOptions::default(), Needs::COUNTS).unwrap();
    study.dataset().clone()
}

fn assert_two_spots(dataset: &Dataset) {
    assert_eq!(dataset.genes().names(), ["Actb"]);
    assert_eq!(dataset.counts().to_dense(), array![[20.0], [30.0]]);
    assert_eq!(dataset.positions().unwrap(), array![[1.0, 2.0], [3.0, 4.0]]);
}

#[test]
fn aggregated_sections_are_samples() {
    let directory = create_directory(&[
        ("GSE1_matrix.mtx", MATRIX),
        ("GSE1_features.tsv", "E1\tActb\tGene Expression\n"),
        ("GSE1_barcodes.tsv", "AACG-1\nAACG-2\n"),
        ("GSE1_aggr_tissue_positions_list.csv", "AACG-1,1,0,0,2,1\nAACG-2,1,0,0,4,3\n"),
        ("GSE1_aggregation.csv", "library_id,molecule_h5\ntreated,a.h5\ncontrol,b.h5\n"),
    ]);
    let list_samples = || {
        let dataset = open_dataset(&directory, "");
        assert_two_spots(&dataset);
        let names: Vec<_> = dataset.samples().unwrap().iter().flatten().collect();
        names.join(" ")
    };
    assert_eq!(list_samples(), "treated control");
    std::fs::remove_file(directory.path().join("GSE1_aggregation.csv")).unwrap();
    assert_eq!(list_samples(), "1 2");
}

#[test]
fn a_genome_is_selected_by_the_prefix_of_the_gene_ids() {
    let matrix = "%%MatrixMarket matrix coordinate integer general\n2 1 2\n1 1 20\n2 1 30\n";
    let directory = create_directory(&[
        ("matrix.mtx", matrix),
        ("features.tsv", "GRCh38_ENSG01\tGRCh38_ACTB\nmm10___ENSMUSG01\tmm10___Actb\n"),
        ("barcodes.tsv", "AACG-1\n"),
    ]);
    let open_genome = |genome: &str| {
        let options = ReadOptions::default().genome(genome);
        Study::open(&[directory.path()], &options, Needs::COUNTS)
    };
    let mouse = open_genome("mm10").unwrap();
    assert_eq!(mouse.dataset().genes().names(), ["mm10___Actb"]);
    assert_eq!(mouse.dataset().counts().to_dense(), array![[30.0]]);
    assert!(open_genome("mm39").unwrap_err().to_string().ends_with("GRCh38, mm10"));
}

#[test]
fn curio_seeker_is_read() {
    let directory = create_directory(&[
        ("liver_MoleculesPerMatchedBead.mtx", MATRIX),
        ("liver_genes.tsv", "Actb\n"),
        ("liver_barcodes.tsv", "AAC\nAAG\n"),
        ("liver_MatchedBeadLocation.csv", ",SPATIAL_1,SPATIAL_2\nAAG,3,4\nAAC,1,2\n"),
        ("liver_variable_features_spatial_moransi.txt", "gene\trank\nActb\t1\n"),
    ]);
    let dataset = open_dataset(&directory, "");
    assert_two_spots(&dataset);
    assert_eq!(dataset.platform(), Some(Platform::SlideSeq));
}

#[test]
fn merscope_may_name_the_sample_last() {
    let directory = create_directory(&[
        ("cell_by_gene_S1R1.csv", ",Actb,Blank-1\n7,20.0,1.0\n9,30.0,0.0\n"),
        ("cell_metadata_S1R1.csv", ",fov,center_x,center_y\n9,0,3,4\n7,0,1,2\n"),
    ]);
    assert_two_spots(&open_dataset(&directory, ""));
}

#[test]
fn both_atomx_cell_id_columns_are_distinguished() {
    let directory = create_directory(&[
        (
            "slide_exprMat_file.csv",
            "fov,cell_ID,cell,Actb,Negative1,SystemControl1\n1,1,c_1_1_1,20,1,1\n2,1,c_1_2_1,30,0,0\n",
        ),
        (
            "slide_metadata_file.csv",
            "cell_id,fov,cell_ID,CenterX_global_px,CenterY_global_px\nc_1_2_1,2,1,3,4\nc_1_1_1,1,1,1,2\n",
        ),
    ]);
    assert_two_spots(&open_dataset(&directory, ""));
}

#[test]
fn samples_that_differ_in_punctuation_keep_their_own_positions() {
    let directory = create_directory(&[
        ("P1_1_counts.csv", "barcode,Actb\na,20\nb,30\n"),
        ("P1_1_positions.csv", "barcode,x,y\na,1,2\nb,3,4\n"),
        ("P11_positions.csv", "barcode,x,y\na,5,6\nb,7,8\n"),
    ]);
    assert_two_spots(&open_dataset(&directory, "P1_1_counts.csv"));
}

#[test]
fn metadata_columns_and_genomic_controls_are_not_genes() {
    let directory = create_directory(&[(
        "counts.csv",
        "cell,x,y,Area,total_counts,Actb,Intergenic_Region_1\na,1,2,500,21,20,1\nb,3,4,600,30,30,0\n",
    )]);
    let dataset = open_dataset(&directory, "");
    assert_two_spots(&dataset);
    assert!(dataset.spots().column("Area").is_ok());
}

#[test]
fn other_point_tables_are_rejected() {
    for (name, text, message) in [
        ("counts.csv", "gene,x,y,count\nActb,1,2,5\n", "a row for each gene and position"),
        (
            "chip.cellbin.gem",
            "geneID\tx\ty\tMIDCount\tCellID\nActb\t1\t2\t5\t9\n",
            "a cell-bin GEM",
        ),
    ] {
        let directory = create_directory(&[(name, text)]);
        let error = read(directory.path()).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
