"""Plain Python for the example decorator and numba to compile."""

import numpy as np


def arguments(kernel, size):
    if kernel is mandelbrot:
        return np.zeros((size, size), np.int64), 200
    return *np.arange(2.0 * size**2).reshape(2, size, size), np.zeros((size, size))


def mandelbrot(image, limit):
    height, width = image.shape[0], image.shape[1]
    for row in range(height):
        for column in range(width):
            cx, cy = -2.0 + 3.0 * column / width, -1.0 + 2.0 * row / height
            x, y, turns = 0.0, 0.0, 0
            while turns < limit and x * x + y * y <= 4.0:
                x, y = x * x - y * y + cx, 2.0 * x * y + cy
                turns += 1
            image[row, column] = turns


def matrix_product(a, b, out):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            out[i, j] = 0.0
        for k in range(a.shape[1]):
            factor = a[i, k]
            for j in range(b.shape[1]):
                out[i, j] += factor * b[k, j]
