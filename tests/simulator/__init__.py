"""Stand-ins for NVIDIA's libraries, and the tools around them. See docs/simulator.md."""
