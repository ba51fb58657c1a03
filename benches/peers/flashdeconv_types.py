"""Runs and scores flashdeconv: flashdeconv_types.py SECTION.h5ad REFERENCE.h5ad TRUTH.csv."""

import json
import sys
import time

import anndata
import flashdeconv
import pandas as pd


def main() -> None:
    section, reference = anndata.read_h5ad(sys.argv[1]), anndata.read_h5ad(sys.argv[2])
    # The first call compiles its kernels, which is not timed.
    flashdeconv.tl.deconvolve(section[:50].copy(), reference)
    start_time = time.perf_counter()
    flashdeconv.tl.deconvolve(section, reference)
    seconds = time.perf_counter() - start_time

    truth = pd.read_csv(sys.argv[3], index_col=0).rename(index=str).loc[section.obs_names]
    predicted = section.obsm["flashdeconv"][truth.columns]
    pcc, rmse = truth.corrwith(predicted).mean(), (((truth - predicted) ** 2).mean() ** 0.5).mean()
    print(json.dumps({"pcc": pcc, "rmse": rmse, "seconds": seconds}))


if __name__ == "__main__":
    main()
