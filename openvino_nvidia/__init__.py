"""An OpenVINO plugin for NVIDIA GPUs."""
