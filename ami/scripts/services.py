"""The namespaces that systemd's services ask for."""

from __future__ import annotations

import subprocess

from kernel import Json

# The settings of a unit that make systemd give it each kind of namespace.
SETTINGS = {
    "mount": """BindPaths BindReadOnlyPaths DynamicUser ExecPaths ExtensionDirectories ExtensionImages
        InaccessiblePaths IPCNamespacePath LogNamespace MountFlags MountImages NetworkNamespacePath NoExecPaths
        PrivateDevices PrivateIPC PrivateMounts PrivateNetwork PrivateTmp ProcSubset ProtectControlGroups ProtectHome
        ProtectKernelLogs ProtectKernelModules ProtectKernelTunables ProtectProc ProtectSystem ReadOnlyPaths
        ReadWritePaths TemporaryFileSystem""",
    "user": "PrivateUsers",
    "ipc": "IPCNamespacePath PrivateIPC",
    "net": "NetworkNamespacePath PrivateNetwork",
    "uts": "ProtectHostname",
}
UNSET = ("", "no", "0", "default", "all")
MAIN_PROCESSES = ["MainPID", "ControlPID"]


def describe(cgroups: set[str]) -> list[Json]:
    """For the service of each cgroup: the namespaces that it asks for, and the processes that systemd started."""
    units = {
        next((name for name in path.split("/") if name.endswith(".service")), "")
        for path in cgroups
    } - {""}
    if not units:
        return []
    names = " ".join(["Id", *MAIN_PROCESSES, *SETTINGS.values()]).split()
    command = [
        "systemctl",
        "show",
        f"--property={','.join(names)}",
        "--",
        *sorted(units),
    ]
    shown = subprocess.run(
        command, capture_output=True, check=True, errors="replace", timeout=60
    ).stdout
    described = []
    for block in shown.strip().split("\n\n"):
        pairs = (line.partition("=") for line in block.split("\n"))
        values = {name: value for name, _, value in pairs if value not in UNSET}
        described.append(
            {
                "unit": values["Id"],
                "namespaces": [
                    kind for kind, by in SETTINGS.items() if values.keys() & by.split()
                ],
                "mains": [int(values[it]) for it in MAIN_PROCESSES if it in values],
            }
        )
    return described
