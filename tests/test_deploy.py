"""The files for Docker, Compose and Kubernetes, as far as they can be checked without an engine."""

import json
import os
import shutil
import subprocess

import kubernetes_validate
import pytest
import yaml
from cloudcoil.models.prometheus_operator.v1 import ServiceMonitor
from typer.testing import CliRunner

from agentspoor.pipeline.cli import app_with
from agentspoor.pipeline.config import load_config
from tests.outside import ROOT, program

DEPLOY = ROOT / "deploy"
SECRET_KEYS = ("otlp-token", "admin-token", "pseudonym", "identity", "chain", "vault")


def run(name, *arguments, check=True):
    result = subprocess.run([program(name), *arguments], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0 or not check, result.stdout + result.stderr
    return result


def validated(path):
    result = CliRunner().invoke(app_with(), ["validate", "--config", str(path)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return load_config(path)


def ports_of(config):
    assert {address.host for address, _ in config.listeners.values()} == {"0.0.0.0"}
    return {address.port for address, _ in config.listeners.values()}


def test_the_image_gets_what_it_copies_and_runs_as_no_root():
    steps = [line.split() for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line[:1].isupper()]
    copied = {path for step in steps if step[0] == "COPY" and "--" not in step[1] for path in step[1:-1]}
    let_in = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    assert copied == let_in
    assert all((ROOT / path).exists() for path in copied)
    last = {step[0]: step[1:] for step in steps}
    assert last["USER"] == ["10001:10001"]
    assert ports_of(validated(DEPLOY / "image.yaml")) == set(map(int, last["EXPOSE"]))


def test_compose_needs_secrets_and_its_configs_are_valid(tmp_path, monkeypatch):
    folder = shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env")) / "compose"
    show = ["docker-compose", "--file", folder / "compose.yaml", "config", "--format", "json"]
    assert "run ./create-secrets first" in run(*show, check=False).stderr
    subprocess.run([folder / "create-secrets"], check=True)
    again = subprocess.run([folder / "create-secrets"], capture_output=True, text=True)
    assert again.returncode and "stays as it is" in again.stderr
    services = json.loads(run(*show).stdout)["services"]

    assert {port["host_ip"] for s in services.values() for port in s.get("ports", ())} == {"127.0.0.1"}
    for service in services.values():
        assert all(os.path.exists(v["source"]) for v in service["volumes"] if v["type"] == "bind")
    for name, value in services["agentspoor"]["environment"].items():
        monkeypatch.setenv(name, value)
    config = validated(folder / "agentspoor.yaml")
    assert (
        services["clickhouse"]["environment"]["CLICKHOUSE_PASSWORD"] in config.storage.url.get_secret_value()
    )
    assert {port["target"] for port in services["agentspoor"]["ports"]} < ports_of(config)

    for mount in services["prometheus"]["volumes"]:
        if mount["type"] == "bind":
            shutil.copy(mount["source"], tmp_path / os.path.basename(mount["target"]))
    run("promtool", "check", "config", tmp_path / "prometheus.yaml")
    run("amtool", "check-config", folder / "alertmanager.yaml")


def built(name):
    return list(yaml.safe_load_all(run("kustomize", "build", DEPLOY / "kubernetes" / name).stdout))


@pytest.mark.parametrize("name", ["base", "several"])
def test_the_manifests_fit_their_schemas_each_other_and_the_config(name, tmp_path, monkeypatch):
    resources = built(name)
    for resource in resources:
        kubernetes_validate.validate(resource, "1.33", strict=True)
    pods = [r["spec"]["template"] for r in resources if r["kind"] in ("StatefulSet", "Deployment")]
    for pod in pods:
        (container,) = pod["spec"]["containers"]
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    for service in (r["spec"] for r in resources if r["kind"] == "Service"):
        (pod,) = (pod for pod in pods if pod["metadata"]["labels"] == service["selector"])
        named = {port["name"] for port in pod["spec"]["containers"][0]["ports"]}
        assert {port["targetPort"] for port in service["ports"]} <= named

    files = {k: text for r in resources if r["kind"] == "ConfigMap" for k, text in r["data"].items()}
    (container,) = next(r for r in resources if r["kind"] == "StatefulSet")["spec"]["template"]["spec"][
        "containers"
    ]
    secrets = next(mount["mountPath"] for mount in container["volumeMounts"] if mount["name"] == "secrets")
    for key in SECRET_KEYS:
        (tmp_path / key).write_text(f"{key} for this test alone")
    urls = {"CLICKHOUSE_URL": "http://127.0.0.1:8123", "POSTGRESQL_URL": "postgresql://127.0.0.1/state"}
    for variable in container.get("env", ()):
        monkeypatch.setenv(variable["name"], urls[variable["name"]])
    (tmp_path / "config.yaml").write_text(files["config.yaml"].replace(secrets, str(tmp_path)))
    config = validated(tmp_path / "config.yaml")
    assert ports_of(config) == {port["containerPort"] for port in container["ports"]}
    assert bool(config.storage.url) == bool(config.state.url) == (name == "several")


def seconds_before_sigterm(pod):
    hook = pod["containers"][0]["lifecycle"]["preStop"]
    return hook["sleep"]["seconds"] if "sleep" in hook else int(hook["exec"]["command"][1])


@pytest.mark.parametrize(("name", "seconds_to_be_forgotten"), [("base", 5), ("several", 35)])
def test_a_pod_that_is_evicted_takes_no_spans_with_it(name, seconds_to_be_forgotten):
    resources = built(name)
    budgets = [r["spec"]["selector"] for r in resources if r["kind"] == "PodDisruptionBudget"]
    for workload in (r for r in resources if r["kind"] in ("StatefulSet", "Deployment")):
        spec, pod = workload["spec"], workload["spec"]["template"]["spec"]
        notice, drain = (seconds_to_be_forgotten, 60) if workload["kind"] == "StatefulSet" else (5, 30)
        assert notice <= seconds_before_sigterm(pod) <= pod["terminationGracePeriodSeconds"] - drain
        if spec["replicas"] > 1:
            assert spec["selector"] in budgets
            assert spec["selector"] in [
                spread["labelSelector"] for spread in pod["topologySpreadConstraints"]
            ]


def test_the_collector_takes_its_two_configs(monkeypatch):
    monkeypatch.setenv("AGENTSPOOR_TOKEN", "a token for this test alone")
    configs = DEPLOY / "collector" / "load-balancing.yaml", DEPLOY / "kubernetes" / "several" / "ports.yaml"
    run("otelcol", "validate", *(f"--config={path}" for path in configs))


def test_the_service_monitor_fits_its_schema_and_finds_each_instance_once():
    (monitor,) = built("monitoring")
    known = ServiceMonitor.model_validate(monitor).model_dump(by_alias=True, exclude_unset=True, mode="json")
    assert known["spec"] == monitor["spec"]  # an unknown key would be left out
    labels = monitor["spec"]["selector"]["matchLabels"]
    (service,) = (
        r for r in built("several") if r["kind"] == "Service" and r["metadata"].get("labels") == labels
    )
    assert monitor["spec"]["endpoints"][0]["port"] in [port["name"] for port in service["spec"]["ports"]]
