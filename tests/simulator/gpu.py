"""Asks the driver, real or not, what the test session needs to know."""

import ctypes
import subprocess
import sys


def first_name() -> str:
    """Return the first usable GPU's name, or "". A child asks, so that this process can fork."""
    child = subprocess.run([sys.executable, "-I", __file__], capture_output=True, check=False)
    return child.stdout.decode().strip()


def has_sticky_error() -> bool:
    """Whether a fault has made a primary context of this process useless."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return False
    return any(_is_broken(driver, device) for device in range(count.value))


def _is_broken(driver: ctypes.CDLL, device: int) -> bool:
    flags, active, context = ctypes.c_uint(), ctypes.c_int(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(active))
    if not active.value:
        return False
    if driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device):
        return True
    driver.cuCtxPushCurrent_v2(context)
    status = driver.cuCtxSynchronize()
    driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    driver.cuDevicePrimaryCtxRelease_v2(device)
    return bool(status)


def _print_first_name() -> None:
    driver = ctypes.CDLL("libcuda.so.1")
    name = ctypes.create_string_buffer(256)
    if driver.cuInit(0) == 0 and driver.cuDeviceGetName(name, len(name), 0) == 0:
        print(name.value.decode())


if __name__ == "__main__":
    _print_first_name()
