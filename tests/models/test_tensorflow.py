"""A SavedModel and TFLite files on seeded weights, against TensorFlow."""

import numpy as np
import openvino as ov
import pytest

from support import assert_close, compile_on_gpu, core, random, step_counts

pytestmark = pytest.mark.large

PICTURE = (32, 32, 3)


@pytest.fixture(scope="module")
def network():
    """A MobileNet's block, then attention over its pixels."""
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    picture = keras.Input(PICTURE)
    x = layers.Conv2D(16, 3, 2, "same")(picture)
    x = layers.ReLU(6)(layers.BatchNormalization(gamma_initializer="he_normal")(x))
    y = layers.DepthwiseConv2D(3, padding="same", activation="swish")(x)
    x = layers.MaxPooling2D()(x + layers.Conv2D(16, 1)(y))
    x = layers.Reshape((64, 16))(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, x))
    x = layers.GlobalAveragePooling1D()(layers.Dense(320, "gelu")(x))
    return keras.Model(picture, layers.Dense(24)(x))


@pytest.fixture(scope="module")
def saved_model(network, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved model")
    network.export(folder)
    return str(folder)


def test_a_saved_model(network, saved_model):
    compiled = compile_on_gpu(ov.convert_model(saved_model))
    for batch in (1, 3):
        x = random(batch, *PICTURE)
        assert_close(compiled(x).to_tuple(), np.asarray(network(x)), 1e-4)
    print(step_counts(compiled))
    assert step_counts(compiled)["ScaledDotProductAttention"] == 1


@pytest.mark.parametrize(
    ("quantized", "tolerance"), [("no", 1e-4), ("weights", 3e-2), ("all", 5e-2)]
)
def test_a_tflite_file(saved_model, tmp_path, quantized, tolerance):
    import tensorflow as tf

    x = random(1, *PICTURE)
    converter = tf.lite.TFLiteConverter.from_saved_model(saved_model)
    if quantized != "no":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if quantized == "all":
        converter.representative_dataset = lambda: [[x]]
    path = tmp_path / "model.tflite"
    path.write_bytes(converter.convert())

    interpreter = tf.lite.Interpreter(str(path))
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    expected = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    compiled = compile_on_gpu(core().read_model(path))
    print(step_counts(compiled))
    assert_close(compiled(x).to_tuple(), expected, tolerance)
