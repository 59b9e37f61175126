# Add this file on a node that has NVIDIA's container toolkit. AMD GPUs are read from /sys, and need no extra file.
services:
  gpusleuth:
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu, compute, utility]
