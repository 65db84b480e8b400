"""Diagnoses, registers and inspects the NVIDIA device of OpenVINO."""

import argparse
import importlib
import json
import os
import sys
from pathlib import Path

from openvino_nvidia._tool import Failure, inspection, message_of


def _parser() -> argparse.ArgumentParser:
    # Without a default, so that a command does not undo the option given before it.
    common = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    common.add_argument("--json", action="store_true", help="print the answer as JSON")
    parser = argparse.ArgumentParser("openvino-nvidia", description=__doc__, parents=[common])
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, module: str, **fixed: bool) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, parents=[common])
        added.set_defaults(module=module, **fixed)
        return added

    command("doctor", "check each layer, from OpenVINO to the GPU", "doctor")
    command("register", "add the device to plugins.xml", "registering", wanted=True).add_argument(
        "--force", action="store_true", help="replace a working entry too"
    )
    command("unregister", "remove the device from it", "registering", wanted=False)
    add = command("inspect", "show how a model compiles, without a GPU", "inspection").add_argument
    add("model", type=Path, metavar="MODEL", help="any file that OpenVINO reads")
    add("--arch", type=inspection.architecture, default="sm_90", help="default: sm_90")
    add(
        "--shape",
        dest="shapes",
        type=inspection.shapes,
        action="append",
        default=[],
        metavar="NAME[1,3,...]",
        help="the shapes of inputs, as benchmark_app takes them",
    )
    add("--precision", choices=["f32", "f16", "bf16"], help="default: the model's own types")
    add("--kernels", type=Path, metavar="FOLDER", help="write the kernels' source there")
    return parser


def main() -> int:
    options = vars(_parser().parse_args())
    as_json = options.pop("json", False)
    # Turns off the telemetry that importing OpenVINO would start.
    os.environ.setdefault("CI", "true")
    try:
        command = importlib.import_module(f"openvino_nvidia._tool.{options.pop('module')}")
        report = command.run(**options)
    except (Failure, ImportError, OSError) as error:
        report = {"ok": False, "error": message_of(error)}
    if as_json:
        print(json.dumps(report, indent=2))
    elif "error" in report:
        print(f"openvino-nvidia: {report['error']}", file=sys.stderr)
    else:
        print("\n".join(command.show(report)))
    return 0 if report["ok"] else 1


if __name__ == "__main__":
    sys.exit(main())
