"""Lints and renders the Helm chart, and runs the agent as its pod would."""

import functools
import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from harness import BINARY, TOP, h100s

CHART = TOP / "deploy/helm/gpusleuth"
HELM = shutil.which("helm") or shutil.which(TOP / "build/tools/helm/bin/helm")
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
PLATFORMS = sorted(file.stem for file in CHART.glob("platforms/*.yaml"))

AGENT_OPTIONS = {
    "collectInterval": 100,
    "dialects": ["classic", 4.9],
    "page": "off",
    "ignore": ["gpu.xid:94", "rdma.port_down@mlx5_2"],
    "counters": "# {{ no template }}\nDCGM_FI_DEV_GPU_TEMP, gauge, Heat: in C\n",
    "watchGroups": [{"name": "training", "gpus": "0-1", "interval": "100ms", "limits": {"temperature": 1.5}}],
}
EVERYTHING = AGENT_OPTIONS | {
    "image": {"repository": "registry.example/gpusleuth", "digest": "sha256:" + "0" * 64},
    "nvidia": {"migMonitor": True},
    "kernelLog": "syslog",
    "kubernetes": {
        "podResourcesDir": "/data/kubelet/pod-resources",
        "gpuIdType": "device-name",
        "nvidiaResourceNames": ["nvidia.com/gpu.shared"],
        "costLabels": ["team", "example.com/project"],
        "enablePodLabels": True,
        "podLabelAllowlistRegex": ["^app$", r"^team\.example/: #"],
        "enablePodUID": True,
        "virtualGPUs": True,
        "enableDRA": True,
    },
    "history": {"sizeMiB": 2_000_000, "hostPath": "/var/lib/gpusleuth"},
    "webConfig": {"secretName": "web"},
    "podLabels": {"team": "ml", "app.kubernetes.io/name": "other"},
    "serviceMonitor": {"labels": {"release": "stack"}, "scheme": "https", "tlsConfig": {"serverName": "gpusleuth"}},
}
WHOLE_CONTROLLER = {
    "enabled": True,
    "cordon": True,
    "dryRun": True,
    "confirmAfter": "1m",
    "returnAfter": "10m",
    "maxOutPercent": 5,
    "maxFaults": 2,
    "faultWindow": "48h",
    "agents": {
        "tls": True,
        "serverName": "gpusleuth",
        "secretName": "web",
        "caKey": "ca.crt",
        "credentialsKey": "user",
    },
}


@pytest.fixture(autouse=True)
def need_helm():
    if not HELM:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("helm is not installed: put it on PATH, or install micromamba and scripts/test fetches it")


@functools.cache
def run_helm(values, *arguments):
    command = [HELM, *arguments, "--namespace", "watch", "--values", "-"]
    # No cluster of the user's is asked anything.
    env = os.environ | {"KUBECONFIG": os.devnull}
    return subprocess.run(command, input=values, env=env, capture_output=True, text=True, timeout=60, check=False)


def template(values, version="1.34.0", chart=CHART):
    return run_helm(json.dumps(values), "template", "gpusleuth", chart, "--kube-version", version)


class Release:
    def __init__(self, values=None, **options):
        done = template(values or {}, **options)
        assert done.returncode == 0, done.stderr
        self.objects = [item for item in yaml.load_all(done.stdout, LOADER) if item]
        self.pods = {
            daemons["metadata"]["name"].removeprefix("gpusleuth-"): daemons["spec"]["template"]["spec"]
            for daemons in self.all("DaemonSet")
        }

    def all(self, kind):
        return [item for item in self.objects if item["kind"] == kind]

    def one(self, kind):
        (item,) = self.all(kind)
        return item

    def rules(self):
        return [rule for group in self.one("PrometheusRule")["spec"]["groups"] for rule in group["rules"]]

    def files(self):
        return {name: text for item in self.all("ConfigMap") for name, text in item["data"].items()}

    def vendors_on(self, labels):
        """Whose pods a node with these labels gets."""

        def holds(test):
            found = labels.get(test["key"]) in test["values"] if "values" in test else test["key"] in labels
            return found == (test["operator"] in ("In", "Exists"))

        def fits(pod):
            if "affinity" not in pod:
                return True
            required = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            return any(all(map(holds, term["matchExpressions"])) for term in required["nodeSelectorTerms"])

        return [vendor for vendor, pod in self.pods.items() if fits(pod)]


def platform(name):
    return yaml.load((CHART / f"platforms/{name}.yaml").read_text(), LOADER)


def container(pod):
    (only,) = pod["containers"]
    return only


def variables(pod):
    return {variable["name"]: variable.get("value") for variable in container(pod)["env"]}


def host_paths(pod):
    return {volume["hostPath"]["path"] for volume in pod["volumes"] if "hostPath" in volume}


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_lint(values):
    done = run_helm(json.dumps(values), "lint", "--strict", "--kube-version", "1.34.0", CHART)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_default_image_has_the_binarys_version(node):
    version = node.run("--version").stdout.split()[1]
    assert container(Release().pods["amd"])["image"] == f"gpusleuth:{version}"


def test_sees_every_gpu_and_requests_none():
    pods = Release().pods
    for pod in pods.values():
        assert {name for amounts in container(pod)["resources"].values() for name in amounts} == {"cpu", "memory"}
        assert pod["tolerations"] == [{"operator": "Exists"}]
    assert variables(pods["nvidia"])["NVIDIA_VISIBLE_DEVICES"] == "all"
    assert variables(pods["nvidia"])["NVIDIA_DRIVER_CAPABILITIES"] == "utility"
    assert pods["nvidia"]["runtimeClassName"] == "nvidia"
    assert "runtimeClassName" not in pods["amd"]


def test_a_gpu_node_gets_one_agent():
    nvidia, amd = {"nvidia.com/gpu.present": "true"}, {"feature.node.kubernetes.io/amd-gpu": "true"}
    nodes = (nvidia, amd, nvidia | amd, {})
    assert list(map(Release().vendors_on, nodes)) == [["nvidia"], ["amd"], ["nvidia"], []]
    own = Release({"nvidia": {"nodeLabels": ["accelerator"]}, "amd": {"nodeLabels": []}})
    assert list(map(own.vendors_on, ({"accelerator": "h100"}, nvidia))) == [["nvidia"], ["amd"]]
    assert Release({"nvidia": {"nodeLabels": []}, "amd": {"enabled": False}}).vendors_on({}) == ["nvidia"]
    assert Release({"nvidia": {"enabled": False}}).vendors_on(nvidia | amd) == ["amd"]


OPERATOR_NODE = {"nvidia.com/gpu.present": "true", "nvidia.com/gpu.deploy.dcgm-exporter": "true"}
PLATFORM_NODES = {
    "amd": {"feature.node.kubernetes.io/pci-1200_1002.present": "true"},
    "eks": {"eks.amazonaws.com/instance-gpu-manufacturer": "nvidia"},
    "gke": {"cloud.google.com/gke-accelerator": "nvidia-h100-80gb"},
    "gpu-operator": OPERATOR_NODE,
    "gpu-operator-dra": {"nvidia.com/gpu.deploy.dcgm-exporter-dra": "true"},
    "gpu-operator-nri": OPERATOR_NODE,
}


@pytest.mark.parametrize("name", PLATFORMS)
def test_a_platforms_gpu_node_gets_a_pod_that_can_start_there(name):
    release = Release(platform(name))
    (vendor,) = release.vendors_on(PLATFORM_NODES[name])
    assert release.vendors_on({}) == []
    pod = release.pods[vendor]
    assert pod.get("runtimeClassName") == ("nvidia" if name == "gpu-operator" else None)
    mounts = [mount for one in (container(pod), *pod.get("initContainers", [])) for mount in one["volumeMounts"]]
    assert {mount["name"] for mount in mounts} == {volume["name"] for volume in pod["volumes"]}


def test_on_gke_the_driver_comes_from_the_node():
    pod = Release(platform("gke") | {"kernelLog": "none"}).pods["nvidia"]
    (volume,) = (one for one in pod["volumes"] if one.get("hostPath", {}).get("path") == "/home/kubernetes/bin/nvidia")
    (mount,) = (one for one in container(pod)["volumeMounts"] if one["name"] == volume["name"])
    assert variables(pod)["LD_LIBRARY_PATH"] == f"{mount['mountPath']}/lib64"
    assert container(pod)["securityContext"]["privileged"]


def test_the_operators_other_modes_ask_for_the_gpus_in_their_own_ways():
    pod = Release(platform("gpu-operator-nri")).one("DaemonSet")["spec"]["template"]
    key = f"nvidia.cdi.k8s.io/container.{container(pod['spec'])['name']}"
    assert pod["metadata"]["annotations"] == {key: "management.nvidia.com/gpu=all"}

    release = Release(platform("gpu-operator-dra"))
    claim = release.one("ResourceClaimTemplate")
    assert claim["spec"]["spec"]["devices"]["requests"][0]["exactly"]["adminAccess"]
    pod = release.pods["nvidia"]
    assert pod["resourceClaims"] == [{"name": "admin-gpus", "resourceClaimTemplateName": claim["metadata"]["name"]}]
    assert container(pod)["resources"]["claims"] == [{"name": "admin-gpus"}]


@pytest.mark.parametrize("manager", ["vfio-manager", "vgpu-manager"])
def test_a_node_whose_gpus_go_to_virtual_machines_gets_no_pod(manager):
    assert Release().vendors_on({"nvidia.com/gpu.present": "true", f"nvidia.com/gpu.deploy.{manager}": "true"}) == []


def test_the_agent_waits_for_the_driver(tmp_path):
    (waiter,) = Release(platform("gpu-operator")).pods["nvidia"]["initContainers"]
    command = [word.replace("/awaited", str(tmp_path)).replace("sleep 5", "sleep 0.1") for word in waiter["command"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        first_line = process.stdout.readline()
        (tmp_path / "toolkit-ready").touch()
        assert process.wait(timeout=20) == 0
    assert first_line == "Waiting for the node's /run/nvidia/validations/toolkit-ready\n"


def test_the_controller_is_opt_in_and_is_no_agent(node):
    assert not Release().all("Deployment")
    release = Release({"controller": WHOLE_CONTROLLER})
    pod = release.one("Deployment")["spec"]["template"]
    assert not release.one("Service")["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    _, *flags = container(pod["spec"])["args"]
    known = re.findall(r"--[-a-z]+", node.run("controller", "--help").stdout)
    assert {flag.partition("=")[0] for flag in flags} <= set(known)
    assert {"--act", "--dry-run", "--max-out=5", "--token-file=/etc/gpusleuth-agents/user"} <= set(flags)


def test_by_default_it_reads_the_kernel_log():
    for pod in Release().pods.values():
        assert container(pod)["securityContext"]["privileged"]
        assert container(pod)["securityContext"]["readOnlyRootFilesystem"]
        assert "/dev/kmsg" in host_paths(pod)


def test_privileges_without_the_kernel_log():
    for pod in Release({"kernelLog": "none"}).pods.values():
        assert container(pod)["securityContext"] == {
            "runAsUser": 0,
            "runAsNonRoot": False,
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        }
        assert pod["securityContext"] == {"seccompProfile": {"type": "RuntimeDefault"}}
        assert not pod.get("hostNetwork")
        assert host_paths(pod) == {"/proc", "/sys", "/var/lib/kubelet/pod-resources", "/var/log/containers"}
        mounts = container(pod)["volumeMounts"]
        assert [mount["name"] for mount in mounts if not mount.get("readOnly")] == ["data"]
        assert [mount["name"] for mount in mounts if "recursiveReadOnly" in mount] == ["proc", "sys"]
    assert "recursiveReadOnly" not in json.dumps(Release(version="1.30.9-eks-1").pods)


def test_needs_no_root_without_the_kubelet():
    for pod in Release({"kernelLog": "none", "kubernetes": {"enabled": False}, "hostPID": False}).pods.values():
        assert container(pod)["securityContext"]["runAsNonRoot"]
        assert "runAsUser" not in container(pod)["securityContext"]
        assert not pod["hostPID"]
        assert host_paths(pod) == {"/proc", "/sys"}


@pytest.mark.parametrize(
    ("values", "nvidia", "amd"),
    [
        ({"kernelLog": "syslog"}, ["SYSLOG"], ["SYSLOG"]),
        ({"kernelLog": "privileged"}, "privileged", "privileged"),
        ({"nvidia": {"migMonitor": True}, "amd": {"privileged": True}}, ["SYS_ADMIN"], "privileged"),
        ({"history": {"hostPath": "/srv/history"}}, [], []),
    ],
)
def test_privileges_on_request(values, nvidia, amd):
    pods = Release({"kernelLog": "none", "kubernetes": {"enabled": False}} | values).pods
    for pod, wanted in ((pods["nvidia"], nvidia), (pods["amd"], amd)):
        context = container(pod)["securityContext"]
        assert ("privileged" if context.get("privileged") else context["capabilities"].get("add", [])) == wanted
        assert context["runAsUser"] == 0
        assert ("/dev/kmsg" in host_paths(pod)) == ("kernelLog" in values)


GET_PODS = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
LIST_SLICES = {"apiGroups": ["resource.k8s.io"], "resources": ["resourceslices"], "verbs": ["list"]}


@pytest.mark.parametrize(
    ("options", "rules"),
    [
        ({}, []),
        ({"enabled": False, "enablePodLabels": True, "enableDRA": True}, []),
        ({"enablePodLabels": True}, [GET_PODS]),
        ({"enablePodUID": True}, [GET_PODS]),
        ({"costLabels": ["team"]}, [GET_PODS]),
        ({"virtualGPUs": True}, [GET_PODS]),
        ({"enableDRA": True}, [LIST_SLICES]),
    ],
)
def test_a_role_and_a_token_only_when_needed(options, rules):
    release = Release({"kubernetes": options} if options else {})
    assert [rule for role in release.all("ClusterRole") for rule in role["rules"]] == rules
    assert len(release.all("ClusterRoleBinding")) == bool(rules)
    for pod in release.pods.values():
        assert pod["automountServiceAccountToken"] == bool(rules)
        for binding in release.all("ClusterRoleBinding"):
            assert binding["roleRef"]["name"] == release.one("ClusterRole")["metadata"]["name"]
            assert binding["subjects"] == [
                {"kind": "ServiceAccount", "name": pod["serviceAccountName"], "namespace": "watch"}
            ]


@pytest.mark.parametrize("probe", ["startupProbe", "readinessProbe", "livenessProbe"])
def test_probes_need_no_password(probe):
    assert container(Release().pods["amd"])[probe]["httpGet"] == {"path": "/health", "port": "metrics"}
    guarded = container(Release(EVERYTHING).pods["amd"])[probe]
    assert guarded["tcpSocket"] == {"port": "metrics"}
    assert "httpGet" not in guarded


def test_selectors_and_mounts_lead_somewhere():
    release = Release(EVERYTHING)
    service, monitor = release.one("Service"), release.one("ServiceMonitor")["spec"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    for daemons in release.all("DaemonSet"):
        labels, pod = daemons["spec"]["template"]["metadata"]["labels"], daemons["spec"]["template"]["spec"]
        assert service["spec"]["selector"].items() <= daemons["spec"]["selector"]["matchLabels"].items()
        assert daemons["spec"]["selector"]["matchLabels"].items() <= labels.items()
        assert container(pod)["ports"][0]["name"] == service["spec"]["ports"][0]["targetPort"]
        assert [mount["name"] for mount in container(pod)["volumeMounts"]] == [item["name"] for item in pod["volumes"]]


def test_a_target_is_a_node_and_no_workload():
    release = Release()
    monitor = release.one("ServiceMonitor")["spec"]
    assert release.one("Service")["metadata"]["labels"][monitor["jobLabel"]] == "gpusleuth"
    node = {"action": "replace", "sourceLabels": ["__meta_kubernetes_pod_node_name"], "targetLabel": "instance"}
    (endpoint,) = monitor["endpoints"]
    assert endpoint["honorLabels"]
    assert endpoint["relabelings"] == [node, {"action": "labeldrop", "regex": "pod|namespace|container"}]
    (endpoint,) = Release({"serviceMonitor": {"honorLabels": False}}).one("ServiceMonitor")["spec"]["endpoints"]
    assert not endpoint["honorLabels"]
    assert endpoint["relabelings"] == [node]


def check_with_promtool(release, folder):
    (folder / "rules.yml").write_text(json.dumps(release.one("PrometheusRule")["spec"]))
    subprocess.run(["promtool", "check", "rules", folder / "rules.yml"], check=True)


def test_the_rules_are_those_of_deploy_prometheus(tmp_path):
    files = [TOP / "deploy/prometheus" / name for name in ("thresholds.yml", "alerts.yml")]
    groups = [group for file in files for group in yaml.load(file.read_text(), LOADER)["groups"]]
    for group in groups:
        # The CRD refuses a fraction that is not a string.
        group["rules"] = [rule | {"expr": str(rule["expr"])} for rule in group["rules"]]
    release = Release({"prometheusRule": {"runbookUrl": "https://wiki.example.com/gpu"}})
    groups[0]["rules"][-1]["labels"]["url"] = "https://wiki.example.com/gpu"
    assert release.one("PrometheusRule")["spec"] == {"groups": groups}
    service = release.one("Service")["metadata"]["name"]
    assert f"http://{service}.watch.svc:9400/runbook" in [
        rule.get("labels", {}).get("url") for rule in Release().rules()
    ]
    check_with_promtool(Release(), tmp_path)


def test_rules_can_be_tuned(tmp_path):
    limits = {"temperature_celsius": 80.5, "boot_seconds": 0, "allocated_bytes": "2 ^ 31"}
    labels = {"team": "gpu"}
    release = Release({"prometheusRule": {"thresholds": limits, "disabledAlerts": ["GPULost"], "alertLabels": labels}})
    wanted = []
    for rule in Release().rules():
        if "record" in rule:
            limit = limits.get(rule["record"].removeprefix("gpusleuth:threshold:"), rule["expr"])
            wanted.append(rule | {"expr": str(limit)})
        elif rule["alert"] != "GPULost":
            wanted.append(rule | {"labels": labels | rule.get("labels", {})})
    assert release.rules() == wanted
    check_with_promtool(release, tmp_path)


def test_the_dashboards_are_those_of_deploy_grafana():
    files = list((TOP / "deploy/grafana/dashboards").glob("*.json"))
    assert files
    release = Release()
    shipped = {name: json.loads(text) for name, text in release.files().items()}
    assert shipped == {f"gpusleuth-{file.name}": json.loads(file.read_text()) for file in files}
    for item in release.all("ConfigMap"):
        assert item["metadata"]["labels"]["grafana_dashboard"] == "1"
        # kubectl apply keeps a copy in an annotation, which holds no more.
        assert len(json.dumps(item)) < 256 * 1024


def test_a_package_holds_what_the_links_lead_to(tmp_path):
    subprocess.run([HELM, "package", CHART, "--destination", tmp_path], capture_output=True, check=True)
    assert Release(chart=next(tmp_path.glob("*.tgz"))).objects == Release().objects


def test_needs_no_prometheus_operator():
    release = Release({part: {"enabled": False} for part in ("serviceMonitor", "prometheusRule", "dashboards")})
    assert {item["kind"] for item in release.objects} == {"DaemonSet", "Service", "ServiceAccount"}


def test_the_binary_knows_every_flag_and_variable(node):
    reference = node.run("reference", "--page", "flags").stdout
    known = set(re.findall(r"`([-\w]+)[ `]", reference.partition("## Accepted with a notice")[0]))
    pod = Release(EVERYTHING).pods["nvidia"]
    command, *flags = container(pod)["args"]
    names = {flag.partition("=")[0] for flag in flags}
    assert command == "serve"
    assert names | {name for name in variables(pod) if not name.startswith("NVIDIA_")} <= known
    # These values leave out no flag of the chart's.
    assert names == set(re.findall(r"--[a-z][-a-z]+", (CHART / "templates/_helpers.tpl").read_text()))
    assert "--history-size=2000000" in flags
    assert r"--kubernetes-pod-label-allowlist-regex=^app$,^team\.example/: #" in flags


def test_the_agent_runs_as_the_pod_says(node):
    release = Release(AGENT_OPTIONS | {"kubernetes": {"enabled": False}})
    pod = release.pods["nvidia"]
    node.root /= "host"
    node.play(h100s(2))
    node.add_amd_gpu(0, 0xC1)
    inside = node.root.parent
    (config,) = (mount["mountPath"] for mount in container(pod)["volumeMounts"] if mount["name"] == "config")
    node.write(f"..{config}", release.files())
    node.env |= {name: re.sub("^/", f"{inside}/", value) for name, value in variables(pod).items() if value}
    arguments = [text.replace("=/", f"={inside}/").replace("=:9400", "=127.0.0.1:0") for text in container(pod)["args"]]

    agent = node.start([BINARY, *arguments])
    scrape = agent.until(lambda scrape: scrape.ups() == "111" and scrape.find("gpusleuth_watch_violation"))
    assert scrape.dcgm_names() == {"DCGM_FI_DEV_GPU_TEMP", "DCGM_FI_DEV_GPU_TEMP_CELSIUS"}
    assert scrape.value("gpusleuth_watch_limit", group="training", gpu=0) == 1.5
    with agent.get(container(pod)["livenessProbe"]["httpGet"]["path"]) as response:
        assert response.status == 200


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"resources": {"limits": {"nvidia.com/gpu": 1}}}, "nvidia.com"),
        ({"resources": {"requests": {"amd.com/gpu": 1}}}, "amd.com"),
        ({"nvidia": {"nri": True}}, "set only one of"),
        ({"controller": {"cordon": True}}, "need controller.enabled"),
        ({"controller": {"enabled": True, "serviceAccountName": "gpusleuth"}}, "no right to change nodes"),
        ({"controller": {"enabled": True}, "webConfig": {"secretName": "web"}}, "controller.agents.tls"),
        ({"controller": {"enabled": True, "maxOutPercent": 0}}, "maxOutPercent"),
        ({"kernelLog": True}, "kernelLog"),
        ({"kubernetes": {"enablePodLabel": True}}, "enablePodLabel"),
        ({"kubernetes": {"podLabelAllowlistRegex": ["a{1,3}"]}}, "podLabelAllowlistRegex"),
        ({"watchGroups": [{"name": "empty"}]}, "watchGroups"),
        ({"nvidia": {"nodeLabels": []}}, "set amd.enabled=false"),
        ({"nvidia": {"enabled": False}, "amd": {"enabled": False}}, "no node would get an agent"),
        ({"kubernetes": {"enableDRA": True}, "serviceAccount": {"create": False}}, "set serviceAccount.name"),
        ({"prometheusRule": {"thresholds": {"temperature": 80}}}, "temperature is not one of memory_ratio"),
        ({"prometheusRule": {"disabledAlerts": ["GpuLost"]}}, "GpuLost is not one of GPULost"),
        ({"prometheusRule": {"alertLabels": {"severity": "page"}}}, "alertLabels"),
    ],
)
def test_bad_values_are_refused(values, words):
    done = template(values)
    assert done.returncode != 0
    assert words in done.stderr
