"""Generates text with a language model that Optimum exported: `python generate.py FOLDER`."""

import sys

import openvino_genai

import openvino_nvidia  # noqa: F401

pipeline = openvino_genai.LLMPipeline(sys.argv[1], "NVIDIA", INFERENCE_PRECISION_HINT="f16")
print(pipeline.generate("What is the capital of France?", max_new_tokens=12))
