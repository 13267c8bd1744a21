"""Writes small models in KernelBench's form."""

IMPORTS = "import math\nimport torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
DIMS = "B, C, O, D, H, W, G = 32, 48, 64, 20, 24, 36, 8"
FIRST_STATEMENT_LINE = 11


def model_text(layer, inputs, body, dims=DIMS):
    """`body` is statements joined by ` ;; `, then the results."""
    *statements, results = body.split(" ;; ")
    forward = "".join(f"        {statement}\n" for statement in (*statements, f"return {results}"))
    return (
        f"{IMPORTS}{dims}\n"
        "class Model(nn.Module):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        f"        self.m = {layer}\n"
        f"    def forward(self, x, y=None, z=None):\n{forward}"
        f"def get_inputs():\n    r = torch.rand\n    return [{inputs}]\n"
        "def get_init_inputs():\n    return []\n"
    )
