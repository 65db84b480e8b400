"""TensorRT and ONNX Runtime, which run the network's ONNX export on PyTorch's buffers."""

import importlib
import io
from functools import partial
from typing import Any

import torch
from transformers import PreTrainedModel

from peers import Inputs, OnDevice, Step, captured

OUTPUT = "output"


def _export(module: OnDevice, buffers: list[Inputs]) -> tuple[bytes, list[str]]:
    """In f16 the export holds f16 weights, and casts at its ends."""
    names = [f"input{position}" for position in range(len(buffers[0]))]
    changing = {name: {1: "length"} for name in [*names, OUTPUT]} if buffers[1:] else None
    module.layout = torch.preserve_format  # ONNX has no layouts.
    # Both runtimes fuse attention in this spelling, and in f16 the export of SDPA mixes types.
    for part in module.modules():
        if isinstance(part, PreTrainedModel):
            part.set_attn_implementation("eager")
    file: Any = io.BytesIO()
    torch.onnx.export(
        module,
        tuple(buffers[0]),
        file,
        input_names=names,
        output_names=[OUTPUT],
        dynamic_axes=changing,
        opset_version=17,
        dynamo=False,
    )
    return file.getvalue(), names


def _output_buffer(module: OnDevice, inputs: Inputs) -> torch.Tensor:
    return torch.empty_like(module(*inputs), memory_format=torch.contiguous_format)


def tensorrt(module: OnDevice, buffers: list[Inputs]) -> list[Step]:
    trt = importlib.import_module("tensorrt")
    exported, names = _export(module, buffers)
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    # Types come from the export, and TF32 is on by default.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(exported):
        raise RuntimeError(f"TensorRT cannot read the export: {parser.get_error(0)}")
    config = builder.create_builder_config()
    if buffers[1:]:
        profile = builder.create_optimization_profile()
        for position, name in enumerate(names):
            shapes = sorted(tuple(inputs[position].shape) for inputs in buffers)
            profile.set_shape(name, shapes[0], shapes[len(shapes) // 2], shapes[-1])
        config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise RuntimeError("TensorRT could not build an engine")
    runtime = trt.Runtime(logger)
    engine = runtime.deserialize_cuda_engine(plan)

    def run(context: Any, output: torch.Tensor) -> torch.Tensor:
        if not context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            raise RuntimeError("TensorRT could not run its engine")
        return output

    def step_for(inputs: Inputs) -> Step:
        # A graph is valid only while the context that it was captured from keeps its shapes.
        context, output = engine.create_execution_context(), _output_buffer(module, inputs)
        for name, tensor in zip(names, inputs, strict=True):
            context.set_input_shape(name, tuple(tensor.shape))
            context.set_tensor_address(name, tensor.data_ptr())
        context.set_tensor_address(OUTPUT, output.data_ptr())
        step = captured(partial(run, context, output))
        vars(step)["keeps_alive"] = (context, engine, runtime, logger)
        return step

    return list(map(step_for, buffers))


def onnxruntime(module: OnDevice, buffers: list[Inputs]) -> list[Step]:
    ort = importlib.import_module("onnxruntime")
    exported, names = _export(module, buffers)
    device = buffers[0][0].device.type
    provider, options = "CPUExecutionProvider", {}
    if device == "cuda":
        provider = "CUDAExecutionProvider"
        options = {
            "user_compute_stream": str(torch.cuda.current_stream().cuda_stream),
            "prefer_nhwc": "1",
            # Its graphs need every node on the GPU, and it does shape arithmetic on the host.
            "enable_cuda_graph": "0" if buffers[1:] else "1",
        }
    session = ort.InferenceSession(exported, providers=[(provider, options)])
    if provider not in session.get_providers():
        raise RuntimeError(f"ONNX Runtime could not load its {provider}")
    session.disable_fallback()

    def step_for(inputs: Inputs) -> Step:
        binding, output = session.io_binding(), _output_buffer(module, inputs)
        for name, tensor in zip([*names, OUTPUT], [*inputs, output], strict=True):
            bind = binding.bind_output if name == OUTPUT else binding.bind_input
            dtype = torch.empty(0, dtype=tensor.dtype).numpy().dtype
            bind(name, device, 0, dtype, tuple(tensor.shape), tensor.data_ptr())

        def step() -> torch.Tensor:
            session.run_with_iobinding(binding)
            return output

        return step

    return list(map(step_for, buffers))
