"""Training speed of the lesion paper's two networks: mammolab beside Keras.

mammolab's time covers whole epochs, with augmentation and normalisation. Keras gets its fastest documented
settings and ready batches. The two take turns, each in a fresh process, and the median turn counts.

    python benchmarks/lesion_cnn.py COHORT --keras-python PYTHON_WITH_TENSORFLOW
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path


def first_job(cohort, strategy):
    from mammolab.settings.study_file import read_study
    from mammolab.study.planner import plan_study
    from mammolab.study.presets import find_study

    study = read_study(find_study("paper-lesion-cnn"), data={"target": cohort}, settings={"evaluation.test": False})
    return next(fit.job for fit in plan_study(study, Path("unused")).fits if fit.strategy == strategy)


def time_mammolab(cohort, strategy):
    from mammolab.settings.study import Compute
    from mammolab.training.device import computing_on
    from mammolab.training.loop import Trainer

    job = first_job(cohort, strategy)
    with computing_on(Compute(device="cpu")) as device:
        trainer = Trainer(job, device)
        trainer.learn(1)
        start = time.perf_counter()
        trainer.learn(2)
    return len(job.training.classes) / (time.perf_counter() - start)


def time_keras(recipe, pool_first, xla):
    import keras
    import numpy as np
    import tensorflow as tf

    keras.mixed_precision.set_global_policy("mixed_bfloat16")
    design, side, batch = recipe["network"], recipe["preprocessing"]["size"], recipe["training"]["batch_size"]
    layers = [keras.Input((side, side, 1))]
    for kernels, size, pool in zip(design["kernels"], design["kernel_sizes"], design["pools"], strict=True):
        if pool_first:  # the same result, sooner
            layers += [keras.layers.Conv2D(kernels, size), keras.layers.MaxPool2D(pool), keras.layers.ReLU()]
        else:
            layers += [keras.layers.Conv2D(kernels, size, activation="relu"), keras.layers.MaxPool2D(pool)]
        layers.append(keras.layers.Dropout(design["dropout"]))
    layers += [keras.layers.Flatten(), *(keras.layers.Dense(units, "relu") for units in design["dense"])]
    model = keras.Sequential([*layers, keras.layers.Dense(1, "sigmoid", dtype="float32")])
    model.compile("adamw", "binary_crossentropy", jit_compile=xla)
    random, steps = np.random.default_rng(0), 2 if xla else 20
    images = random.standard_normal((steps * batch, side, side, 1), np.float32)
    ready = tf.data.Dataset.from_tensor_slices((images, random.random(len(images)) < 0.5)).batch(batch).cache()
    model.fit(ready, verbose=0)
    start = time.perf_counter()
    model.fit(ready, verbose=0)
    return len(images) / (time.perf_counter() - start)


def turn(python, *request):
    done = subprocess.run([python, __file__, "--turn", json.dumps(request)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort")
    parser.add_argument("--keras-python", default=sys.executable)
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    print("| Network | mammolab | Peak memory | Keras | Keras, pooling before ReLU | The same with XLA |")
    for strategy in ("model-1", "model-2"):
        recipe = first_job(options.cohort, strategy).recipe.model_dump(mode="json")
        ours, usual, reordered = [], [], []
        for _ in range(options.turns):
            ours.append(turn(sys.executable, "time_mammolab", options.cohort, strategy))
            usual.append(turn(options.keras_python, "time_keras", recipe, False, False))
            reordered.append(turn(options.keras_python, "time_keras", recipe, True, False))
        xla = [turn(options.keras_python, "time_keras", recipe, True, True)]
        speed, *theirs = (statistics.median(rate for rate, _ in turns) for turns in (ours, usual, reordered, xla))
        cells = " | ".join(f"{rate:.0f} ({speed / rate:.1f}x)" for rate in theirs)
        print(f"| {strategy} | {speed:.0f} | {max(memory for _, memory in ours):.2f} GB | {cells} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--turn"]:
        function, *arguments = json.loads(sys.argv[2])
        rate = globals()[function](*arguments)
        print(json.dumps([rate, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9]))
    else:
        main()
