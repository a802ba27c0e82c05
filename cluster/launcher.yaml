# A Ray cluster on a lab's own machines, over SSH. Each needs gpu-thyro[cluster] in /opt/gpu-thyro.
# Change the addresses and the user, then:
#   (umask 077; openssl rand -hex 32 > ~/.gpu-thyro-token)
#   ray up cluster/launcher.yaml
#   ray dashboard cluster/launcher.yaml     # an SSH tunnel to the Jobs API, at 127.0.0.1:8265
# `ray down` leaves Ray running on machines of your own. To end it, or before another `ray up`, run
# `/opt/gpu-thyro/bin/ray stop` on each. That ends every Ray of that user there.
cluster_name: gpu-thyro

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: thyro

file_mounts:
  ~/.gpu-thyro-token: ~/.gpu-thyro-token

setup_commands:
  - chmod 600 ~/.gpu-thyro-token

head_start_ray_commands:
  - >-
    export PATH=/opt/gpu-thyro/bin:$PATH RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH=$HOME/.gpu-thyro-token
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled;
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --object-store-memory=200000000
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - >-
    export PATH=/opt/gpu-thyro/bin:$PATH RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH=$HOME/.gpu-thyro-token
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled;
    ray start --address=$RAY_HEAD_IP:6379 --object-store-memory=200000000
