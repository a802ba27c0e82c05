"""A head and two workers on loopback. It adds or kills a node for each line that it reads."""

import json
import socket
import sys

from ray.cluster_utils import Cluster


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


small, cluster = {"object_store_memory": 80 << 20}, Cluster()
try:
    cluster.add_node(
        num_cpus=0,
        include_dashboard=True,
        dashboard_host="127.0.0.1",
        dashboard_port=free_port(),
        dashboard_agent_listen_port=free_port(),
        # A dead node is then noticed in seconds.
        _system_config={"health_check_period_ms": 1000, "health_check_initial_delay_ms": 1000},
        **small,
    )
    workers = [cluster.add_node(num_cpus=1, num_gpus=1, **small) for _ in range(2)]
    print(json.dumps({"api": f"http://{cluster.webui_url}", "gcs": cluster.address}), flush=True)
    for line in sys.stdin:
        if line.strip() == "add":
            workers.append(cluster.add_node(num_cpus=1, num_gpus=1, **small))
        else:
            cluster.remove_node(workers.pop(0), allow_graceful=False)
        print(json.dumps(workers[-1].node_id), flush=True)
finally:
    cluster.shutdown()
