"""On the test cluster's path, so that its logical GPUs run the kernels on the host."""

from tests.cuda_on_host.card import HostCard

# This module is replaced as it loads, so something else must keep the card installed.
HostCard.kept = HostCard().installed()
HostCard.kept.__enter__()
