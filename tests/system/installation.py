"""For tests that build against what `cmake --install` puts in place."""

import subprocess

import product


def run(*command, **options):
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def install_in(folder):
    """Moved after installing, as a package in an archive would be."""
    run("cmake", "--install", product.ROOT / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")
