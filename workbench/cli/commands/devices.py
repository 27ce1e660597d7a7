from workbench.cli.options import Format, FormatOption, TargetOption
from workbench.cli.output import print_table


def command(target: TargetOption = None, format: FormatOption = Format.table) -> None:
    """The cards that --target knows, and which of their figures are only assumed."""
    import pandas as pd

    from workbench import devices
    from workbench.devices.cards import MARKS, OPTIONAL_FIGURES, REQUIRED_FIGURES

    rows = [
        {
            "device": card.name,
            "target": card.target.name,
            "generation": card.generation,
            "default": card in devices.resolve(),
            "vgprs_per_simd": card.target.vgprs_per_simd,
            **{figure: getattr(card, figure) for figure in REQUIRED_FIGURES + OPTIONAL_FIGURES},
            **{mark: ",".join(figure for figure in card.marks if card.marks[figure] == mark) for mark in MARKS},
        }
        for card in (devices.resolve(target) if target else devices.CARDS)
    ]
    shown = ["device", "target", "generation", "default", "vgprs_per_simd", *REQUIRED_FIGURES, "assumed"]
    print_table(pd.DataFrame(rows), format, shown)
