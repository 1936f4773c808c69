"""A network in ONNX form, run on the calling thread."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from timbrel.arrays import Floats
from timbrel.errors import ModelError

# Otherwise ONNX Runtime reports to its makers, and keeps a device id in the user's home.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@dataclass(frozen=True, eq=False)
class Network:
    """Maps one recording's frames, (frames, bands), to a row for each tick or to one embedding."""

    onnx: bytes = field(repr=False)

    def __reduce__(self) -> tuple[type[Network], tuple[bytes]]:
        return Network, (self.onnx,)

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        # A model can name files that hold its weights. This makes it look where none can be.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.devnull
        )
        try:
            return onnxruntime.InferenceSession(self.onnx, options, ["CPUExecutionProvider"])
        except Exception:  # its errors share no base class
            raise ModelError("the system's network is damaged, or refers to other files") from None

    @cached_property
    def _input(self) -> Any:
        return self._session.get_inputs()[0]

    def metadata(self) -> dict[str, str]:
        return dict(self._session.get_modelmeta().custom_metadata_map)

    def input_shape(self) -> list[int | str | None]:
        return list(self._input.shape)

    def __call__(self, frames: Floats) -> Floats:
        rows: Floats = self._session.run(None, {self._input.name: frames[None]})[0][0]
        return rows
