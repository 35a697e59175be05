"""RECIPE [pool-first] [xla]: images a second in mixed_bfloat16, on batches that are ready and not augmented."""

import json
import sys
import time

import keras
import numpy as np
import tensorflow as tf

recipe, options = json.loads(sys.argv[1]), sys.argv[2:]
design, side, batch = recipe["network"], recipe["preprocessing"]["size"], recipe["training"]["batch_size"]
keras.mixed_precision.set_global_policy("mixed_bfloat16")
layers = [keras.Input((side, side, 1))]
for kernels, size, pool in zip(design["kernels"], design["kernel_sizes"], design["pools"], strict=True):
    if "pool-first" in options:  # the same result, sooner
        layers += [keras.layers.Conv2D(kernels, size), keras.layers.MaxPool2D(pool), keras.layers.ReLU()]
    else:
        layers += [keras.layers.Conv2D(kernels, size, activation="relu"), keras.layers.MaxPool2D(pool)]
    layers.append(keras.layers.Dropout(design["dropout"]))
vectors = {"flatten": keras.layers.Flatten, "mean": keras.layers.GlobalAvgPool2D, "max": keras.layers.GlobalMaxPool2D}
layers += [vectors[design["vectorisation"]](), *(keras.layers.Dense(units, "relu") for units in design["dense"])]
model = keras.Sequential([*layers, keras.layers.Dense(1, "sigmoid", dtype="float32")])
at_once, calls = (1, 4) if "xla" in options else (4, 6)
model.compile("adamw", "binary_crossentropy", jit_compile="xla" in options, steps_per_execution=at_once)

random, stamps = np.random.default_rng(0), []
images = random.standard_normal((calls * at_once * batch, side, side, 1), np.float32)
ready = tf.data.Dataset.from_tensor_slices((images, random.random(len(images)) < 0.5)).batch(batch).prefetch(at_once)
clock = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: stamps.append(time.perf_counter()))
model.fit(ready, verbose=0, shuffle=False, callbacks=[clock])
assert len(stamps) == calls
print(at_once * batch / np.median(np.diff(stamps)))  # so that tracing and start-up do not count against it
