"""A Kubernetes control plane on loopback. It has no kubelet, so it makes pods and runs none."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from itertools import cycle

from bench.process import PATIENCE, Server, free_endpoint

CONTROLLERS = "statefulset,deployment,replicaset,endpointslice,disruption,serviceaccount"
NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
_addresses = (f"192.0.2.{n}" for n in cycle(range(1, 255)))  # reserved for examples; nothing connects to them


class _Component(Server):
    def __init__(self, program, directory, ready, flags):
        command = [program, *(f"--{name}={value}" for name, value in flags.items())]
        super().__init__(command, directory / program.name)
        self.is_ready = lambda: ready(self)


class Cluster:
    """Runs commands whose `kubectl` knows this cluster alone."""

    def __init__(self, programs, directory):
        self.config = directory / "kubeconfig"
        self._env = {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(directory),
            "KUBECONFIG": str(self.config),
        }

    def attempt(self, script, folder=None, input=""):
        command = ["sh", "-ec", script]
        return subprocess.run(
            command, cwd=folder, env=self._env, input=input, capture_output=True, text=True, timeout=PATIENCE
        )

    def run(self, script, folder=None, input=""):
        """Its output. A warning fails too: Pod Security gives no more than that for a pod's template."""
        result = self.attempt(script, folder, input)
        if result.returncode or result.stderr:
            raise RuntimeError(f"{script}\n{result.stderr}")
        return result.stdout

    def get(self, kinds):
        """The objects of these kinds, by kind and name."""
        found = json.loads(self.run(f"kubectl get {kinds} --output json"))["items"]
        return {(item["kind"], item["metadata"]["name"]): item for item in found}

    def create(self, item):
        self.run("kubectl create --filename -", input=json.dumps(item))

    def stand_in_for_the_node(self):
        """Calls each new pod ready and each deleted one gone, as a scheduler and a kubelet would."""
        for (_, name), pod in self.get("pods").items():
            if "deletionTimestamp" in pod["metadata"]:
                self.run(f"kubectl delete pod {name} --force --ignore-not-found 2>&1")
            elif pod["status"]["phase"] == "Pending":
                target = {"metadata": {"name": name}, "target": NODE["metadata"]}
                self.create({"apiVersion": "v1", "kind": "Binding", **target})
                patch = json.dumps({"status": READY | {"podIPs": [{"ip": next(_addresses)}]}})
                self.run(f"kubectl patch pod {name} --subresource status --patch '{patch}'")

    def enter_restricted_namespace(self, name):
        self.run(f"""
            kubectl create namespace {name}
            kubectl label namespace {name} pod-security.kubernetes.io/enforce=restricted \\
                pod-security.kubernetes.io/warn=restricted
            kubectl config set-context --current --namespace {name}
            kubectl wait --for=create serviceaccount/default
        """)


@contextmanager
def control_plane(programs, directory):
    store, peer, api = (free_endpoint() for _ in range(3))
    cluster, token = Cluster(programs, directory), secrets.token_hex()
    key, certificate, tokens = (directory / name for name in ("key.pem", "certificate.pem", "tokens.csv"))
    tokens.write_text(f"{token},admin,admin,system:masters\n")
    cluster.run(f"""
        openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=api -addext subjectAltName=IP:127.0.0.1 \\
            -keyout {key} -out {certificate} 2>/dev/null
        kubectl config set-cluster own --server https://{api} --certificate-authority {certificate}
        kubectl config set-credentials admin --token {token}
        kubectl config set-context own --cluster own --user admin
        kubectl config use-context own
    """)
    etcd = {
        "data-dir": directory / "etcd" / "data",
        "listen-client-urls": f"http://{store}",
        "advertise-client-urls": f"http://{store}",
        "listen-peer-urls": f"http://{peer}",
    }
    api_server = {
        "etcd-servers": f"http://{store}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",  # the others refuse a loopback address
        "secure-port": api.rpartition(":")[2],
        "tls-cert-file": certificate,
        "tls-private-key-file": key,
        "token-auth-file": tokens,
        "authorization-mode": "RBAC",
        "service-account-issuer": f"https://{api}",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-cluster-ip-range": "198.51.100.0/24",
        "allow-privileged": "true",  # so that it is Pod Security that refuses them
    }
    manager = {
        "kubeconfig": cluster.config,
        "controllers": CONTROLLERS,
        "secure-port": 0,
        "leader-elect": "false",
    }
    with ExitStack() as stack:
        for name, flags, ready in (
            ("etcd", etcd, lambda server: server.answers(f"http://{store}/health")),
            (
                "kube-apiserver",
                api_server,
                lambda _: not cluster.attempt("kubectl get --raw /readyz").returncode,
            ),
            ("kube-controller-manager", manager, lambda server: "Caches are synced" in server.log),
        ):
            stack.enter_context(_Component(programs / name, directory, ready, flags))
        cluster.create(NODE)
        yield cluster
