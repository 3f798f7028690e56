"""Gives a host of tests/cluster/machines.bats the hardware of a description, in the kernel's formats."""
import os
import shutil
import subprocess
import time

SPEEDS = {"1": "2.5", "2": "5.0", "3": "8.0", "4": "16.0", "5": "32.0", "6": "64.0"}
STATES = {"ACTIVE": "4", "INIT": "2", "DOWN": "1"}
ACS_ON = bytes(0x100) + bytes.fromhex("0d000100 5f001d00") + bytes(0x1000 - 0x108)
LINK_LOCAL = "fe80:0000:0000:0000:0a88:c2ff:fe00:0001"
DRIVER = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  550.54.15  Release Build"
JOURNALCTL = "/usr/bin/journalctl"
LOGIN = "eth0"


def put(folder, files):
    for name, text in files.items():
        path = f"{folder}/{name}"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(text if isinstance(text, bytes) else f"{text}\n".encode())


def link(target, path):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    os.symlink(target, path)


def empty(folder, keep=()):
    for entry in os.scandir(folder):
        if entry.name not in keep:
            (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)


def address_of(thing):
    """18 is 0000:18:00.0, and 29.1 is 0000:29:00.1."""
    bus, _, function = thing["at"].partition(".")
    return thing["at"] if ":" in bus else f"0000:{bus}:00.{function or 0}"


def link_files(pcie, current=None):
    """Each is a generation and a width, such as 5x16."""
    files = {}
    for name, text in (("max", pcie), ("current", current or pcie)):
        generation, width = text.split("x")
        files[f"{name}_link_speed"] = f"{SPEEDS[generation]} GT/s PCIe"
        files[f"{name}_link_width"] = width
    return files


class Bus:
    def __init__(self, folder, host):
        self.folder, self.host = folder, host
        self.slots = {}

    def add(self, path, files):
        if not os.path.isdir(f"{self.folder}/tree/{path}"):
            put(f"{self.folder}/tree/{path}", {"numa_node": 0, **files})
            link(f"../tree/{path}", f"{self.folder}/devices/{os.path.basename(path)}")

    def add_bridge(self, path, pcie, current=None, acs=False):
        self.add(path, {"class": "0x060400", "vendor": "0x1000", **link_files(pcie, current),
                        "config": ACS_ON if acs else bytes(256)})
        return path

    def switch_above(self, number):
        """Its upstream port is 00a1:NUMBER:00.0."""
        switch = self.host.things["switch"].get(number, {})
        pcie, bus = switch.get("pcie", "5x16"), f"{int(number):02x}"
        port = self.add_bridge(f"pci00a0:{bus}/00a0:{bus}:01.0", pcie, switch.get("link"))
        return self.add_bridge(f"{port}/00a1:{bus}:00.0", pcie, switch.get("link"))

    def port_above(self, thing):
        address = address_of(thing)
        slot = f"{self.slots.setdefault(address.split('.')[0], len(self.slots)):02x}"
        pcie = thing.get("slot", thing.get("pcie", "5x16"))
        if "switch" not in thing:
            if self.host.system.get("virtual"):
                return f"pci{address[:7]}"
            return self.add_bridge(f"pci00b0:{slot}/00b0:{slot}:01.0", pcie)
        port = f"{self.switch_above(thing['switch'])}/00a2:{slot}:00.0"
        if thing.get("nested"):
            inner = self.add_bridge(f"{self.add_bridge(port, pcie)}/00a3:{slot}:00.0", pcie)
            port = f"{inner}/00a4:{slot}:00.0"
        return self.add_bridge(port, pcie, acs=thing.get("acs"))

    def add_device(self, thing, kind, vendor, driver):
        """Returns its folder, as the host sees it."""
        path = f"{self.port_above(thing)}/{address_of(thing)}"
        self.add(path, {"class": thing.get("class", kind), "vendor": vendor,
                        "device": thing.get("id", "0x0000"),
                        **link_files(thing.get("pcie", "5x16"), thing.get("link"))})
        folder = f"{self.folder}/tree/{path}"
        link(f"/sys/bus/pci/drivers/{thing.get('driver', driver)}", f"{folder}/driver")
        if "iommu" in self.host.system:
            put(folder, {"iommu_group/type": self.host.system["iommu"]})
        if "parent" in thing:
            link(f"../{address_of({'at': thing['parent']})}", f"{folder}/physfn")
        if vendor == "0x10de":
            put(f"{folder}/nvml", thing)
        return f"/sys/bus/pci/devices/{address_of(thing)}"


class TestHost:
    def __init__(self, number):
        self.number = number
        self.folder = f"{os.environ['HOSTS_FOLDER']}/node{number}"
        with open(f"{self.folder}/pid", encoding="ascii") as file:
            self.pid = file.read().strip()
        self.root = f"/proc/{self.pid}/root"
        self.classes = f"{self.folder}/rdma/class"
        self.dev = f"{self.folder}/rdma/own-dev"
        self.plain_dev = [name for name in os.listdir(self.dev) if not name.startswith("nvidia")]
        with open(os.environ["PRETEND_DRIVER"], "rb") as file:
            self.driver = file.read()
        self.files = []
        self.now = {}

    def has_changed(self, what, value):
        is_new = self.now.get(what) != value
        self.now[what] = value
        return is_new

    def run(self, *command, text=""):
        subprocess.run(["nsenter", "--target", self.pid, "--net", "--mount", *command],
                       input=text, text=True, check=True)

    def become(self, host):
        if not self.has_changed("all", repr(vars(host))):
            return
        for folder in ("pci", "module", "rdma/dev", "rdma/class/net"):
            empty(f"{self.folder}/{folder}")
        empty(self.classes, keep=["net"])
        empty(self.dev, keep=self.plain_dev)
        bus = Bus(f"{self.folder}/pci", host)
        for index, gpu in enumerate(host.things["gpu"].values()):
            bus.add_device(gpu, "0x030200", "0x10de", "nvidia")
            if not gpu.get("hidden"):
                put(self.dev, {f"nvidia{index}": ""})
        for switch in host.things["nvswitch"].values():
            bus.add_device(switch, "0x068000", "0x10de", "nvidia-nvswitch")
        interfaces = {LOGIN: {"gbps": "10", "device": "/sys/devices"}}
        for name, nic in host.things["nic"].items():
            device = bus.add_device(nic, "0x020000", "0x8086", "ice") if "at" in nic else None
            interfaces[name] = {**nic, "device": device}
        for index, (name, port) in enumerate(host.things["port"].items()):
            device = self.add_port(bus, host, index, name, port)
            if "interface" in port:
                interfaces[port["interface"]] = {**port, "device": device}
        self.set_interfaces(interfaces)
        self.set_system(host.system)
        self.set_files(host.files)
        self.set_log(host)

    def address_on(self, name, thing):
        """With its prefix length, or None. A % is the host's number."""
        if name == LOGIN:
            return f"10.77.0.{self.number}/16"
        return thing["address"].replace("%", str(self.number)) if thing.get("address") else None

    def add_port(self, bus, host, index, name, port):
        layer, state = port["layer"], port.get("state", "ACTIVE")
        device = bus.add_device(port, "0x020700" if layer == "InfiniBand" else "0x020000",
                                "0x15b3", "mlx5_core")
        folder = f"{self.classes}/infiniband/{name}"
        put(folder, {"fw_ver": "28.39.1002", "hca_type": port.get("model", "MT4129"),
                     "board_id": port.get("board", "MT_0000000838")})
        link(device, f"{folder}/device")
        # A port that is down reports a rate of its own.
        rate = port["gbps"] if state != "DOWN" else 10 if layer == "InfiniBand" else 40
        put(f"{folder}/ports/1", {
            "state": f"{STATES[state]}: {state}", "link_layer": layer, "gids/0": LINK_LOCAL,
            "phys_state": "5: LinkUp" if state != "DOWN" else
                          "2: Polling" if layer == "InfiniBand" else "3: Disabled",
            "rate": f"{rate} Gb/sec (4X NDR)"})
        if layer == "Ethernet":
            self.add_gids(f"{folder}/ports/1", port)
        put(self.classes, {f"infiniband_verbs/uverbs{index}/ibdev": name})
        if host.system.get("uverbs") != "absent":
            put(f"{self.folder}/rdma/dev", {f"uverbs{index}": ""})
            os.chmod(f"{self.folder}/rdma/dev/uverbs{index}", 0o666)
        return device

    def add_gids(self, folder, port):
        gids = [LINK_LOCAL] * 2
        if address := self.address_on(port.get("interface"), port):
            number = bytes(map(int, address.split("/")[0].split("."))).hex(":", 2)
            gids += [f"0000:0000:0000:0000:0000:ffff:{number}"] * 2
        for index, gid in enumerate(gids):
            put(folder, {f"gids/{index}": gid,
                         f"gid_attrs/types/{index}": "RoCE v2" if index % 2 else "IB/RoCE v1",
                         f"gid_attrs/ndevs/{index}": port.get("interface", "")})

    def set_interfaces(self, interfaces):
        """All are on the test's one bridge, so equal subnets reach each other."""
        commands = ["link delete group 9"] if self.now.get("interfaces") else []
        addresses = {}
        for name, thing in interfaces.items():
            put(f"{self.classes}/net/{name}", {"speed": int(thing["gbps"]) * 1000})
            if thing["device"]:
                link(thing["device"], f"{self.classes}/net/{name}/device")
            if name != LOGIN and (address := self.address_on(name, thing)):
                state = "up" if thing.get("state", "ACTIVE") == "ACTIVE" else "down"
                addresses[name] = (address, state, thing.get("isolated"))
                commands += [f"link add name {name} link {LOGIN} {state} group 9 type macvlan mode bridge",
                             f"address add {address} dev {name}"]
                if thing.get("isolated"):
                    commands += [f"link set dev {name} arp off"]
        if self.has_changed("interfaces", addresses):
            self.run("ip", "-batch", "-", text="".join(f"{command}\n" for command in commands))

    def set_system(self, system):
        flags = "fpu hypervisor" if system.get("virtual") else "fpu"
        put(self.folder, {"cpuinfo": f"processor\t: 0\nflags\t\t: {flags}",
                          "daemon": system.get("daemon", "init")[:15],
                          "kthreadd": "" if system.get("processes") == "hidden" else "kthreadd",
                          "driver/nvidia/version": DRIVER})
        put(f"{self.classes}/dmi/id", {"sys_vendor": system.get("vendor", "NVIDIA"),
                                       "product_name": system.get("product", "")})
        if system.get("peermem", "loaded") == "loaded":
            put(self.folder, {"module/nvidia_peermem/version": "550.54.15"})
        if system.get("imex_channel") == "present":
            put(self.dev, {"nvidia-caps-imex-channels/channel0": ""})
        if self.has_changed("sysfs", "ro" if system.get("container") else "rw"):
            self.run("mount", "-o", f"remount,bind,{self.now['sysfs']}", "/sys")
        if self.has_changed("nccl", system.get("nccl", "2.27.3")):
            path = f"{os.environ['LIBRARIES']}/libnccl.so.2"
            os.unlink(self.root + path)
            put(self.root, {path: self.driver.replace(b"2.21.5+", f"{self.now['nccl']}+".encode())})

    def set_files(self, files):
        """A library is a copy of the stand-in driver."""
        for path in self.files:
            os.unlink(self.root + path)
        self.files = list(files)
        put(self.root, {path: self.driver if path.endswith(".so") else "\n".join(lines)
                        for path, lines in files.items()})

    def set_log(self, host):
        """With `journal`, the user may read only that."""
        now, access = time.monotonic(), host.system.get("log")
        lines = ["Linux version 6.8.0", *host.log]
        entries = "".join(f"[{now:12.6f}] node kernel: {line}\n" for line in lines)
        put(self.folder, {"kmsg": "".join(f"4,{number},{now * 1e6:.0f},-;{line}\n"
                                          for number, line in enumerate(lines))})
        put(self.root, {JOURNALCTL: f"#!/bin/sh\ncat <<'END'\n{entries if access == 'journal' else ''}END"})
        os.chmod(f"{self.folder}/kmsg", 0o600 if access else 0o644)
        os.chmod(self.root + JOURNALCTL, 0o755)
