"""Runs a model on arrays that are on the GPU already, such as PyTorch's or CuPy's.

request = dlpack.Request(core.compile_model(model, "NVIDIA"))
(scores,) = request.infer([images])
scores = torch.from_dlpack(scores)
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import openvino as ov

from openvino_nvidia import _dlpack_capsule as capsules
from openvino_nvidia.properties import cuda_stream, device_pointer

__all__ = ["DeviceArray", "Request"]

Arrays = Sequence[Any] | Mapping[str | int, Any]


class DeviceArray:
    """A complete result on the GPU. `from_dlpack` of any library takes it without a copy."""

    def __init__(self, tensor: ov.RemoteTensor, element_type: ov.Type) -> None:
        self.tensor = tensor
        self.element_type = element_type
        self.shape: tuple[int, ...] = tuple(tensor.get_shape())
        self._gpu = int(tensor.get_device_name().rpartition(".")[2])

    def __dlpack_device__(self) -> tuple[int, int]:
        return capsules.CUDA, self._gpu

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        # The result is complete, so the consumer's stream has nothing to wait for.
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("A result can only be shared on its own GPU, without a copy.")
        address = int(self.tensor.get_params()[device_pointer].astype(str))
        memory = capsules.Memory(address, self.element_type, self.shape)
        return capsules.make(memory, self._gpu, owner=self.tensor)


class Request:
    """An inference request whose results stay on the GPU. One thread uses it at a time."""

    def __init__(self, compiled: ov.CompiledModel) -> None:
        devices = compiled.get_property("EXECUTION_DEVICES")
        if len(devices) != 1 or not devices[0].startswith("NVIDIA."):
            raise ValueError(f"The model must be compiled for one NVIDIA GPU, not for {devices}.")
        # Python cannot ask a compiled model for its context, and any Core's serves.
        core = ov.Core()
        self._context = core.get_default_context(devices[0])
        parameters = self._context.get_params()
        self._stream = int(parameters[cuda_stream].astype(str))
        self._gpu = int(parameters["DEVICE_ID"].astype(str))
        self._inputs, self._outputs = compiled.inputs, compiled.outputs
        types = [port.element_type for port in self._inputs + self._outputs]
        self._as_tensor = _AsTensor(core, devices[0], types)
        self._lent: list[object] = []
        self.request: ov.InferRequest = compiled.create_infer_request()
        """The request inside, for its states and its profile."""

    def infer(self, inputs: Arrays, outputs: Arrays = ()) -> list[Any]:
        """Runs the model, and returns all its results once they are complete.

        Arrays are given in order, or by name or position. Inputs may also be on the host. A result
        is written to its array in `outputs`, or else is a new `DeviceArray`.
        """
        sources = _by_position(inputs, self._inputs, "input")
        targets = _by_position(outputs, self._outputs, "output")
        # The request points at the earlier arrays until each is replaced.
        earlier = len(self._lent)
        for position, port in enumerate(self._inputs):
            if position not in sources:
                raise ValueError(f"No array is given for the input {_label(port)}.")
            array = sources[position]
            if _is_on_gpu(array):
                tensor = self._as_tensor(self._borrow(array, port), port.element_type)
            else:
                tensor = ov.Tensor(np.asarray(array))
            self.request.set_input_tensor(position, tensor)
        tensors = [
            self._borrow(targets[position], port) if position in targets else self._allocate(port)
            for position, port in enumerate(self._outputs)
        ]
        shapes = [tuple(tensor.get_shape()) for tensor in tensors]
        for position, (port, tensor) in enumerate(zip(self._outputs, tensors, strict=True)):
            self.request.set_output_tensor(position, self._as_tensor(tensor, port.element_type))
        del self._lent[:earlier]

        # `InferRequest.infer` would try to read the results on the host.
        self.request.start_async()
        self.request.wait()

        for position in targets:
            if (shape := tuple(tensors[position].get_shape())) != shapes[position]:
                raise ValueError(
                    f"The output {_label(self._outputs[position])} has the shape {shape}, and "
                    f"the array for it has {shapes[position]}."
                )
        return [
            targets[position] if position in targets else DeviceArray(tensor, port.element_type)
            for position, (port, tensor) in enumerate(zip(self._outputs, tensors, strict=True))
        ]

    def _borrow(self, array: Any, port: ov.ConstOutput) -> ov.RemoteTensor:
        if not _is_on_gpu(array) or array.__dlpack_device__()[1] != self._gpu:
            raise ValueError(f"The array is not on the model's GPU, NVIDIA.{self._gpu}.")
        # The producer makes this stream wait for the array, and the inference waits for the stream.
        capsule = array.__dlpack__(stream=self._stream)
        memory = capsules.read(capsule)
        if memory.element_type != port.element_type:
            raise TypeError(
                f"{_label(port)} has the type {port.element_type.to_string()}, and the array for "
                f"it has {memory.element_type.to_string()}."
            )
        self._lent.append(capsule)
        properties = {str(device_pointer): memory.address, str(cuda_stream): self._stream}
        return self._context.create_tensor(memory.element_type, ov.Shape(memory.shape), properties)

    def _allocate(self, port: ov.ConstOutput) -> ov.RemoteTensor:
        shape = port.shape if port.partial_shape.is_static else ov.Shape([0])
        return self._context.create_tensor(port.element_type, shape, {})


def _is_on_gpu(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in capsules.ON_GPU


class _AsTensor:
    """Gives a `RemoteTensor` Python's class `Tensor`, by passing it through an idle request.

    OpenVINO's Python API sets a `RemoteTensor` only by name, and a port may have none of its own.
    """

    def __init__(self, core: ov.Core, device: str, types: Iterable[ov.Type]) -> None:
        # A model of unknown rank is compiled only when it runs, which this one never does.
        parameters = [ov.op.Parameter(kind, ov.PartialShape.dynamic()) for kind in set(types)]
        for parameter in parameters:
            parameter.output(0).set_names({parameter.element_type.to_string()})
        model = ov.Model([parameter.output(0) for parameter in parameters], parameters)
        self._request = core.compile_model(model, device).create_infer_request()

    def __call__(self, tensor: ov.RemoteTensor, element_type: ov.Type) -> ov.Tensor:
        self._request.set_tensor(element_type.to_string(), tensor)
        return self._request.get_tensor(element_type.to_string())


def _label(port: ov.ConstOutput) -> str:
    return repr(port.any_name if port.names else port.node.friendly_name)


def _by_position(arrays: Arrays, ports: list[ov.ConstOutput], side: str) -> dict[int, Any]:
    if not isinstance(arrays, Sequence | Mapping):
        raise TypeError(f"The {side}s must be a list or a dict of arrays.")
    positions = {key: k for k, port in enumerate(ports) for key in (k, *port.names)}
    given = dict(arrays if isinstance(arrays, Mapping) else enumerate(arrays))
    if unknown := given.keys() - positions.keys():
        raise ValueError(f"The model has no {side} {unknown.pop()!r}.")
    return {positions[key]: array for key, array in given.items()}
