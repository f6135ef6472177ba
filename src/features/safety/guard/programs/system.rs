//! Programs that act on disks, containers or the machine as a whole.

use std::path::Path;

use crate::base::links::resolve;
use crate::base::paths::normalize;
use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::places;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::is_among;

pub const CONTAINER_VALUED: &str = "-v --volume --mount --cap-add --pid --userns --security-opt --device -e --env \
    --env-file -p --publish -w --workdir -u --user --name --network --net --entrypoint --platform -l --label \
    -m --memory --cpus --gpus --restart --add-host -h --hostname --shm-size --ipc --ulimit --tmpfs --cap-drop \
    --index --link --volumes-from --pull";

pub fn judge(sim: &mut Simulator, name: &str, args: &[String]) {
    sim.findings.extend(chart_decision(name, args));
    let has = |list: &str| args.iter().any(|arg| is_among(arg, list));
    let writes_disk = match name {
        "mke2fs" | "mkswap" | "mkdosfs" | "mkntfs" | "blkdiscard" | "pvcreate" => true,
        "wipefs" => {
            let options = Options::parse(args, "");
            options.has("-a -o --all --offset") && !options.has("-n --no-act")
        }
        "fdisk" | "sfdisk" | "gdisk" | "cfdisk" | "sgdisk" => !has("-l --list -p --print --dump -J --json"),
        "parted" => has("mklabel mktable mkpart rm resizepart"),
        "cryptsetup" => has("luksFormat erase luksErase"),
        "badblocks" => Options::parse(args, "").has("-w"),
        "nvme" => has("format sanitize"),
        "diskutil" => {
            let erases = has("eraseDisk eraseVolume zeroDisk randomDisk secureErase partitionDisk reformat");
            return sim.findings.add_if(erases, Id::FormatDevice);
        }
        "docker" | "podman" | "nerdctl" | "docker-compose" => {
            return container(sim, args);
        }
        _ if name.starts_with("mkfs") || name.starts_with("newfs") => true,
        _ => return sim.findings.extend(power(name, args)),
    };
    let is_device = |arg: &String| sim.locate(arg).is_some_and(|path| places::is_device(&resolve(&path)));
    let is_met = writes_disk && args.iter().any(is_device);
    sim.findings.add_if(is_met, Id::FormatDevice);
}

/// wishcraft goes by many names, so it is known by its arguments.
fn chart_decision(name: &str, args: &[String]) -> Option<Id> {
    let rest = match args {
        [chart, rest @ ..] if name == "ctl" && chart == "chart" => rest,
        [ctl, chart, rest @ ..] if ctl == "ctl" && chart == "chart" && !is_among(name, "grep rg") => rest,
        _ => return None,
    };
    let options = Options::parse(rest, "-C --directory --agent-dir");
    match options.operands.first().copied().unwrap_or_default() {
        _ if options.has("-h --help") => None,
        "respond" => Some(Id::AnswerGate),
        // The address that `view` prints can answer gates.
        "view" if !options.has("--read-only") => Some(Id::AnswerGate),
        "delete" => Some(Id::DeleteRun),
        // Reading a TypeScript chart runs it, and a chart's name does not tell what it is written in.
        "run" | "resume" | "restart" | "inspect" => Some(Id::RunChart),
        _ => options.has("--compatible -a --approve").then_some(Id::RunChart),
    }
}

fn power(name: &str, args: &[String]) -> Option<Id> {
    let has = |list: &str| args.iter().any(|arg| is_among(arg, list));
    match name {
        "shutdown" if has("-c") => None,
        "reboot" => Some(Id::Reboot),
        "shutdown" if has("-r --reboot") => Some(Id::Reboot),
        "shutdown" | "halt" | "poweroff" => Some(Id::PowerOff),
        "init" | "telinit" if args == ["6"] => Some(Id::Reboot),
        "init" | "telinit" if args == ["0"] => Some(Id::PowerOff),
        "systemctl" if has("reboot kexec") => Some(Id::Reboot),
        "systemctl" if has("poweroff halt") => Some(Id::PowerOff),
        _ => None,
    }
}

fn container(sim: &mut Simulator, args: &[String]) {
    let Some(at) = args.iter().position(|arg| is_among(arg, "run create exec")) else { return };
    let home = &sim.map.given.home;
    let args = &args[at + 1..];
    // Up to the image, since what follows belongs to the command in the container.
    let (options, _) = Options::leading(args, CONTAINER_VALUED);
    let volumes = options.values("-v --volume").filter_map(|volume| volume.split(':').next());
    let mounts = options.values("--mount").flat_map(|mount| mount.split(','));
    let mounts = mounts.filter_map(|field| field.strip_prefix("source=").or(field.strip_prefix("src=")));
    let is_host = |source: &str| {
        let path = normalize(Path::new(source));
        source.starts_with('/')
            && (places::is_system(&path) || path == *home || source.ends_with("docker.sock"))
    };
    let is_strong = |capability: &str| {
        is_among(
            capability.to_ascii_uppercase().trim_start_matches("CAP_"),
            "ALL SYS_ADMIN SYS_MODULE SYS_RAWIO",
        )
    };
    sim.findings.add_if(volumes.chain(mounts).any(is_host), Id::HostMount);
    let is_privileged = args.iter().any(|arg| is_among(arg, "--privileged --privileged=true"))
        || options.values("--pid --userns").any(|namespace| namespace == "host")
        || options.values("--cap-add").flat_map(|list| list.split(',')).any(is_strong)
        || options.values("--device").any(|device| places::is_device(Path::new(device)));
    sim.findings.add_if(is_privileged, Id::PrivilegedContainer);
}
