"""The work that `test_spreading.py` compares: on one device, several, or several processes."""

import json
import sys

import jax
import numpy as np

import jaxirt
from tests import oracles


def work(devices=None, rows=np.s_[:], folder=None):
    table = oracles.simulate(810, 9, 4, seed=0).table.astype(float)
    table = table.assign(sex=np.where(np.arange(810) < 300, "f", "m"), w=np.arange(810) % 7 + 1)
    # The first process meets no missing answer, and the second no woman and no 0 on q1.
    table.loc[700:, "q2"], table.loc[500:, "q1"] = np.nan, table["q1"].clip(lower=1)
    fit = jaxirt.fit(jaxirt.Responses(table[rows], group="sex", weights="w"), devices=devices)
    truth = jaxirt.from_parameters({"a": np.linspace(1, 2, 9), "b1": -1.0, "b2": 0.0, "b3": 1.0})
    study = jaxirt.study(truth, 200, 12, errors=False, block=6, folder=folder, devices=devices)
    return {
        "loglik": fit.loglik,
        "parameters": fit.parameters()[["estimate", "se"]].to_numpy().tolist(),
        "scores": fit.score().to_numpy().tolist(),
        "study": study.estimates()["estimate"].tolist() + study.recovery()["rmse"].tolist(),
    }


if __name__ == "__main__":
    if len(sys.argv) == 1:
        jax.config.update("jax_num_cpu_devices", 4)
        print(json.dumps(work(jax.devices())))
    else:
        address, process, folder = sys.argv[1], int(sys.argv[2]), sys.argv[3]
        jax.distributed.initialize(
            address,
            num_processes=2,
            process_id=process,
            coordinator_bind_address=address,
            cluster_detection_method="deactivate",
        )
        print(json.dumps(work(jax.devices(), np.s_[500:] if process else np.s_[:500], folder)))
