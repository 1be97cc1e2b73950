"""Draw what two_stream.py wrote: python plot_two_stream.py two_stream.bp two_stream.png"""

import argparse

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

import bp5.openpmd as io

RIGHT, LEFT = "#d1495b", "#00798c"
TIME = r"time $t\,\omega_p$"
POSITION = r"position $z\,\omega_p / v_0$"


def draw_phase_space(axes: Axes, iteration: io.Iteration, length: float) -> None:
    """Scatter the electrons of one iteration, coloured by the beam they started in."""
    electrons = iteration.particles["electrons"]
    z, v = electrons["position"]["z"][:], electrons["momentum"]["z"][:]
    beam = electrons["id"][:] % 2
    for parity, colour in enumerate((RIGHT, LEFT)):
        axes.plot(z[beam == parity], v[beam == parity], ".", c=colour, ms=0.7, mew=0, alpha=0.5)
    axes.set(xlim=(0, length), ylim=(-3.4, 3.4), xlabel=POSITION)
    axes.set_title(rf"Electrons at $t\,\omega_p$ = {iteration.time:g}")


def draw_field(axes: Axes, run: io.Series) -> None:
    """Show the field at all times."""
    time = [iteration.time for iteration in run.iterations.values()]
    field = np.array([iteration.meshes["E"]["z"][:] for iteration in run.iterations.values()])
    z = np.linspace(0, run.attrs["length"], field.shape[1], endpoint=False)
    limit = np.abs(field).max()
    mesh = axes.pcolormesh(time, z, field.T, cmap="RdBu_r", vmin=-limit, vmax=limit)
    axes.figure.colorbar(mesh, ax=axes, label=r"$e E / (m v_0 \omega_p)$", pad=0.02)
    axes.set(title="Electric field", xlabel=TIME, ylabel=POSITION)


def draw_growth(axes: Axes, run: io.Series) -> None:
    """Compare the field energy with the slope that linear theory predicts."""
    time, energy = np.array([(i.time, i.attrs["field_energy"]) for i in run.iterations.values()]).T
    rate = run.attrs["growth_rate"]
    anchor = np.argmax(energy >= energy.max() / 100)  # Past the transient, before saturation.
    theory = energy[anchor] * np.exp(2 * rate * (time - time[anchor]).clip(max=20))
    axes.semilogy(time, energy, c=LEFT, lw=2, label="simulation")
    axes.semilogy(time, theory, "k--", lw=1, label=rf"theory, $\gamma$ = {rate:.3f} $\omega_p$")
    axes.set(title="Field energy", xlabel=TIME, ylabel=r"energy density / $(n m v_0^2)$")
    axes.set_ylim(energy.min() / 3, energy.max() * 10)
    axes.margins(x=0)
    axes.legend(loc="lower right", frameon=False)


def main() -> None:
    """Save the picture that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", nargs="?", default="two_stream.bp")
    parser.add_argument("picture", nargs="?", default="two_stream.png")
    arguments = parser.parse_args()

    figure = Figure(figsize=(12, 7), layout="constrained")
    top, bottom = figure.subfigures(2)
    phase_spaces = top.subplots(1, 3, sharey=True)
    phase_spaces[0].set_ylabel(r"velocity $v / v_0$")
    beams = [
        Patch(color=RIGHT, label="started rightward"),
        Patch(color=LEFT, label="started leftward"),
    ]
    phase_spaces[0].legend(handles=beams, loc="upper left", frameon=False)
    field, growth = bottom.subplots(1, 2)

    with io.Series(arguments.series) as run:
        figure.suptitle(run.comment, weight="bold")
        dumps = [i for i in run.iterations.values() if "electrons" in i.particles]
        for axes, fraction in zip(phase_spaces, (0.5, 0.6, 1.0), strict=True):
            iteration = dumps[round(fraction * (len(dumps) - 1))]
            draw_phase_space(axes, iteration, run.attrs["length"])
        draw_field(field, run)
        draw_growth(growth, run)

    figure.savefig(arguments.picture, dpi=120)
    print(f"Saved {arguments.picture}")


if __name__ == "__main__":
    main()
