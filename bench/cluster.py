"""Follows the Kubernetes steps of docs/deployment.md on a real control plane, and checks what they make.

micromamba create -p /tmp/kubernetes -c conda-forge kubernetes-server kubernetes-client etcd
python -m bench.cluster /tmp/kubernetes/bin monitoring.coreos.com_servicemonitors.yaml
"""

import argparse
import re
import shutil
import subprocess
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.control_plane import control_plane
from bench.process import wait_until

ROOT = Path(__file__).parent.parent
RELEASES = ("f7b1ebf", "a551ec8")
APPLY = "kubectl apply --kustomize deploy/kubernetes/own"
SERVERS = (
    "export CLICKHOUSE_URL=http://user:word@clickhouse:8123 POSTGRESQL_URL=postgresql://user:word@db/state"
)
MISTAKES = {  # the file, a text in it, what takes its place, and the complaint
    "privileged pod": (
        "base/statefulset.yaml",
        "allowPrivilegeEscalation: false",
        "privileged: true",
        "violate PodSecurity",
    ),
    "misspelt field": ("base/statefulset.yaml", "readinessProbe", "readynessProbe", "unknown field"),
    "misspelt custom field": ("monitoring/servicemonitor.yaml", "jobLabel", "jobLable", "unknown field"),
    "changed claim": ("base/statefulset.yaml", "20Gi", "30Gi", "updates to statefulset spec"),
    "missing key": ("several/collector.yaml", "otlp-token", "token", "lacks token"),
    "missing file": ("several/config.yaml", "agentspoor/vault", "agentspoor/safe", "lacks safe"),
    "missing ConfigMap": ("several/collector.yaml", "-ports}", "-doors}", "no ConfigMap"),
    "wrong selector": ("several/kustomization.yaml", "-collector}", "-router}", "behind agentspoor-otlp:"),
    "unknown port": ("base/services.yaml", "targetPort: web", "targetPort: www", "behind agentspoor:web"),
}


def documented_steps():
    """The kustomization, the commands for every install, and those that `several` adds."""
    section = (ROOT / "docs/deployment.md").read_text().split("\n## Kubernetes\n")[1].split("\n## ")[0]
    kustomization, install, add_servers = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    return kustomization, re.sub(r"kubectl (exec|port-forward) .*", "", install), add_servers  # need a node


def checkout(folder, variant, commit=None):
    """A user's copy of deploy/, as it is now or was at a commit."""
    shutil.rmtree(folder / "deploy", ignore_errors=True)
    if commit:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit, "deploy"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    else:
        shutil.copytree(ROOT / "deploy", folder / "deploy")
    (own := folder / "deploy/kubernetes/own").mkdir(exist_ok=True)
    (own / "kustomization.yaml").write_text(documented_steps()[0].replace("../base", f"../{variant}"))


def roll_out(cluster):
    """Until the controllers have made and updated all pods."""

    def is_done():
        cluster.stand_in_for_the_node()
        return all(map(is_current, cluster.get("statefulsets,deployments").values()))

    wait_until(is_done, describe=lambda: cluster.run("kubectl get events"), pause=0.2)


def is_current(owner):
    status = owner["status"]
    counts = {status.get(count) for count in ("replicas", "readyReplicas", "updatedReplicas")}
    is_seen = status.get("observedGeneration") == owner["metadata"]["generation"]
    return is_seen and counts == {owner["spec"]["replicas"]}


def references(pod, found):
    """The kind and name of each object that a pod needs, and the keys that it needs of it."""
    (container,) = pod["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    for variable in container.get("env", ()):
        source = variable["valueFrom"]["secretKeyRef"]
        yield "Secret", source["name"], [source["key"]]
    configs = ""
    for volume in pod["spec"]["volumes"]:
        if claim := volume.get("persistentVolumeClaim"):
            yield "PersistentVolumeClaim", claim["claimName"], []
        for source in volume.get("projected", {}).get("sources", [volume]):
            if config := source.get("configMap"):
                yield "ConfigMap", config["name"], []
                configs += "".join(found["ConfigMap", config["name"]]["data"].values())
    for volume in pod["spec"]["volumes"]:
        if secret := volume.get("secret"):
            yield "Secret", secret["secretName"], re.findall(rf"{mounts[volume['name']]}/([\w-]+)", configs)


def faults(cluster):
    found = cluster.get("pods,pvc,secrets,configmaps,services,endpointslices,pdb")
    pods = (pod for (kind, _), pod in found.items() if kind == "Pod")
    for pod in (pod for pod in pods if "deletionTimestamp" not in pod["metadata"]):
        for kind, name, keys in references(pod, found):
            if (kind, name) not in found:
                yield f"no {kind} {name}"
                return
            yield from (f"{kind} {name} lacks {key}" for key in keys if key not in found[kind, name]["data"])
    served = {
        (item["metadata"]["labels"]["kubernetes.io/service-name"], port["name"])
        for (kind, _), item in found.items()
        if kind == "EndpointSlice" and item["endpoints"]
        for port in item["ports"]
    }
    for (kind, name), item in found.items():
        if kind == "Service":
            ports = (port["name"] for port in item["spec"]["ports"])
            yield from (f"no pod behind {name}:{port}" for port in ports if (name, port) not in served)
        if kind == "PodDisruptionBudget" and item["status"]["disruptionsAllowed"] != 1:
            yield f"budget {name} does not let just one pod go"


def check(cluster, patience=20):
    roll_out(cluster)
    wait_until(lambda: not any(faults(cluster)), patience, lambda: "\n".join(faults(cluster)))


def install(cluster, folder, variant, release):
    checkout(folder, variant, release)
    _, commands, add_servers = documented_steps()
    cluster.run(commands, folder)
    if variant == "several":
        cluster.run(f"{SERVERS}\n{add_servers}")
    check(cluster)
    if release:
        checkout(folder, variant)
        cluster.run(APPLY, folder)
        check(cluster)
    versions = "kubectl get statefulsets,deployments,pdb --output jsonpath={..metadata.generation}"
    before = cluster.run(versions)
    cluster.run(APPLY, folder)
    if cluster.run(versions) != before:
        raise RuntimeError("a second apply changed something")


def complaint_about(cluster, folder, path, text, mistake):
    checkout(folder, "several")
    file = folder / "deploy/kubernetes" / path
    file.write_text(file.read_text().replace(text, mistake))
    try:
        cluster.run(f"{APPLY}\nkubectl apply --kustomize deploy/kubernetes/monitoring", folder)
        check(cluster, patience=2)
    except (RuntimeError, TimeoutError) as error:
        return str(error)
    return "none"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", type=Path, help="the folder with etcd, kubectl and the control plane")
    parser.add_argument("definition", type=Path, help="the Prometheus Operator's ServiceMonitor CRD")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name, control_plane(arguments.programs.resolve(), Path(name)) as cluster:
        folder = Path(name)
        print(cluster.run("kubectl version").splitlines()[-1])
        cluster.run("kubectl create --filename -", input=arguments.definition.read_text())
        cluster.run("kubectl wait --for=condition=Established crd --all")
        for variant, release in product(("base", "several"), (*RELEASES, None)):
            cluster.enter_restricted_namespace(f"{variant}-{release or 'new'}")
            install(cluster, folder, variant, release)
            made = cluster.run("kubectl get pods,pvc --output name").split()
            print(variant, f"upgraded from {release}:" if release else "installed:", *made, flush=True)
        for title, (*mistake, expected) in MISTAKES.items():
            if expected not in (complaint := complaint_about(cluster, folder, *mistake)):
                raise SystemExit(f"not caught: {title}. The complaint: {complaint}")
            print("caught:", title, flush=True)


if __name__ == "__main__":
    main()
