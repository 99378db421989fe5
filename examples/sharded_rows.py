"""A generated JAX module on rows spread over devices, for which four CPU devices stand in."""

import re

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import lossproof

jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_enable_x64", True)

logistic = lossproof.generate("logistic", backend="jax").module

random = np.random.default_rng(0)
X, w = random.normal(size=(100_000, 20)), random.normal(size=20)
y = (X @ w + random.logistic(size=len(X)) > 0).astype(float)

mesh = jax.make_mesh((jax.device_count(),), ("rows",), (AxisType.Auto,))
rows = NamedSharding(mesh, PartitionSpec("rows"))
# On several hosts, each process would pass only its own rows here.
X_spread, y_spread = (jax.make_array_from_process_local_data(rows, part) for part in (X, y))
print(f"{jax.device_count()} devices, each with {X_spread.addressable_shards[0].data.shape} of X")

for function in (logistic.loss_and_gradient, logistic.hessian):
    alone, together = (
        np.concatenate(jax.tree.leaves(function(w, 0.5, *data, 1e-3)), axis=None)
        for data in ((X, y), (X_spread, y_spread))
    )
    # All that the devices send to each other appears in the compiled program under these names.
    program = function.lower(w, 0.5, X_spread, y_spread, 1e-3).compile().as_text()
    transfers = re.findall(r"= (.*?) ((?:all|collective)-[a-z-]+|reduce-scatter|send)\(", program)
    print(f"{function.__name__}: differs from one device by {np.abs(together - alone).max():.0e}")
    for shapes, kind in transfers:
        print(f"  {kind} of {', '.join(re.findall(r'f64.[0-9,]*.', shapes))}")
