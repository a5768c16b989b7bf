"""Stands in for `nvidia-smi --query-gpu=... --format=csv,noheader,nounits`, through NVIDIA's own Python bindings."""

import os
import sys

import pynvml as nvml


def used_mib(card):
    return (nvml.nvmlDeviceGetMemoryInfo(card, nvml.nvmlMemory_v2).used >> 20) + int(os.environ.get("SKEW_MIB", 0))


FIELDS = {
    "index": nvml.nvmlDeviceGetIndex,
    "uuid": nvml.nvmlDeviceGetUUID,
    "name": nvml.nvmlDeviceGetName,
    "memory.total": lambda card: nvml.nvmlDeviceGetMemoryInfo(card).total >> 20,
    "memory.used": used_mib,
    "utilization.gpu": lambda card: nvml.nvmlDeviceGetUtilizationRates(card).gpu,
    "temperature.gpu": lambda card: nvml.nvmlDeviceGetTemperature(card, nvml.NVML_TEMPERATURE_GPU),
    "power.draw": lambda card: f"{nvml.nvmlDeviceGetPowerUsage(card) / 1000:.2f}",
}


def read(field, card):
    try:
        return str(FIELDS[field](card))
    except nvml.NVMLError_NotSupported:
        return "[N/A]"


nvml.nvmlInit()
for index in range(nvml.nvmlDeviceGetCount()):
    fields = sys.argv[1].removeprefix("--query-gpu=").split(",")
    print(", ".join(read(field, nvml.nvmlDeviceGetHandleByIndex(index)) for field in fields))
