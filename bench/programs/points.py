"""Cropping a lidar point cloud. A point is (x, y, z, intensity, age), in metres from the sensor."""

import torch
from torch import Tensor

from programs.program import Compiler, Program, eager

LOW, HIGH = (-51.2, -51.2, -3.0), (51.2, 51.2, 3.0)
UNLABELLED = 0


def crop(points: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Drops the vehicle's own points and those out of range, and unlabels the faint ones."""
    is_own = (points[:, 0].abs() < 2.5) & (points[:, 1].abs() < 1.0)
    points, labels = points[~is_own], labels[~is_own]
    x, y, z = points[:, 0], points[:, 1], points[:, 2]
    inside = (
        (x > LOW[0]) & (x < HIGH[0]) & (y > LOW[1]) & (y < HIGH[1]) & (z > LOW[2]) & (z < HIGH[2])
    )
    points, labels = points[inside], labels[inside]
    labels[points[:, 3] < 0.05] = UNLABELLED
    return points, labels


def cropping(compiled: Compiler = eager) -> Program:
    """Ten sweeps of 32 beams, in the order of their firing: 345,600 points."""
    torch.manual_seed(0)
    age, azimuth, elevation = torch.cartesian_prod(
        torch.arange(10) * 0.05,
        torch.linspace(0, 2 * torch.pi, 1080),
        torch.linspace(-0.5, 0.17, 32),
    ).unbind(1)
    reach = torch.empty_like(age).log_normal_(2.7, 1.0)
    # A beam that points down ends at the ground, at the latest.
    reach = torch.where(elevation < 0, reach.minimum(-1.8 / elevation.tan()), reach)
    xyz = reach * azimuth.cos(), reach * azimuth.sin(), reach * elevation.tan()
    points = torch.stack([*xyz, torch.rand_like(age), age], dim=1)
    return Program(compiled(crop), (points, torch.randint(1, 17, age.shape)))
