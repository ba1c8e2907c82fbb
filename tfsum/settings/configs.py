"""Where the shipped flagfiles are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# Inside the package once installed; beside it in a checkout.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
