"""Times scanpy's Wilcoxon test after a warm-up, and compares tissuegraph's table with its result.

Usage: scanpy_markers.py INPUT.h5ad COLUMN OURS.csv
"""

import json
import sys
import time

import pandas as pd
import scanpy as sc


def main(path: str, column: str, table_path: str) -> None:
    section = sc.read_h5ad(path)
    sc.pp.filter_cells(section, min_counts=1)
    sc.pp.normalize_total(section, target_sum=1e4)
    sc.pp.log1p(section)
    sc.tl.rank_genes_groups(section[:, :20].copy(), column, method="wilcoxon")
    start_time = time.perf_counter()
    sc.tl.rank_genes_groups(section, column, method="wilcoxon")
    result: dict[str, object] = {"scanpy seconds": time.perf_counter() - start_time}

    actual = pd.read_csv(table_path, dtype={"group": str}).set_index(["group", "gene"])
    expected = sc.get.rank_genes_groups_df(section, None).set_index(["group", "names"])
    names = {"score": "scores", "log2_fold_change": "logfoldchanges", "p_adjusted": "pvals_adj"}
    for actual_column, expected_column in names.items():
        difference = (
            (actual[actual_column] - expected[expected_column].reindex(actual.index)).abs().max()
        )
        result[f"max difference in {actual_column}"] = f"{difference:.0e}"
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
