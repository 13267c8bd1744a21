# shellcheck shell=bash
# What `stoker setup` runs, from a copy in the folder that it fills (src/base/runtime.h).

# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

has python3 || fail "there is no python3. Install Python 3.11 or later, with venv"
has_numpy || install_wheels run
find_or_install_cuda
ln -sfn "$(realpath "$cuda_root")" "$root/cuda"
say "CUDA is in $cuda_root. \`stoker doctor\` tries each part."
