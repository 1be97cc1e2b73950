"""Draw the phase space of a running simulation, whose steps come through a stream.

Start both, in any order, and watch the picture with a viewer that reloads it:

    mpiexec -n 2 python two_stream.py live.sst
    python live_plot.py live.sst live.png
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import bp5


def main(stream: str = "live.sst", picture: str = "live.png") -> None:
    """Rewrite the picture for each iteration that has particles."""
    draft = Path(picture).with_suffix(".part")
    with bp5.Series(stream) as series:
        for iteration in series.read_iterations():
            if "electrons" not in iteration.particles:
                continue  # Nothing of this step is fetched.
            electrons = iteration.particles["electrons"]
            z, momentum = electrons["position"]["z"][:], electrons["momentum"]["z"][:]
            axes = Figure(layout="constrained").subplots()
            # The same limits in every picture, so that they make a film.
            limits = [(0, series.attrs["length"]), (-3.4, 3.4)]
            *_, image = axes.hist2d(z, momentum, bins=128, range=limits, cmap="magma")
            axes.figure.colorbar(image, label="macroparticles per bin")
            axes.set(xlabel=r"position $z\,\omega_p / v_0$", ylabel="velocity $v / v_0$")
            axes.set_title(rf"Electrons at $t\,\omega_p$ = {iteration.time:g}")
            axes.figure.savefig(draft, format="png")
            draft.replace(picture)  # A viewer never finds half a picture.
            print(f"Drew iteration {iteration.iteration_index}")


if __name__ == "__main__":
    main(*sys.argv[1:])
