"""Discounted returns that restart where an episode ends."""
import numpy as np

B, T = 5, 9


def discounted_returns(reward: "f32[B, T]", done: "bool[B, T]", gamma=0.97) -> "f32[B, T]":
    out = np.empty_like(reward)
    running = 0.0
    for t in reversed(range(T)):
        running = reward[:, t] + gamma * running * ~done[:, t]
        out[:, t] = running
    return out
