"""Times one function of the package: python_package.py JOB SECTION REFERENCE."""

import json
import sys
import time
from functools import partial

import anndata
import tissuegraph as tg

job, section_path, reference_path = sys.argv[1:]
section, reference = anndata.read_h5ad(section_path), anndata.read_h5ad(reference_path)
call = {
    "domains": partial(tg.find_domains, section, 8),
    "graphst": partial(tg.find_domains, section, 8, method="graphst"),
    "deconvolve": partial(tg.deconvolve, section, reference, "cell_type"),
    "denoise": partial(tg.denoise, section),
    "markers": partial(tg.find_markers, section, "label"),
}[job]
start_time = time.perf_counter()
result = call()
print(json.dumps({"seconds": time.perf_counter() - start_time}))
