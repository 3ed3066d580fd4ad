"""The compiled passes of networks that convolve images."""
