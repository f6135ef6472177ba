//! Programs that run a command in a container or on another machine.

use super::network::SSH_VALUED;
use super::system::CONTAINER_VALUED;
use super::wrappers::script;
use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::is_among;

/// The rules that hold wherever a command runs. The others are about this machine's files and processes.
const EVERYWHERE: &str = "drop-database destroy-infrastructure apply-infrastructure remove-volumes publish \
    unpublish delete-repository expose-repository too-complex";

pub fn judge(sim: &mut Simulator, name: &str, args: &[String], input: &str) {
    let after = |words: &str| args.iter().position(|arg| is_among(arg, words)).map(|at| &args[at + 1..]);
    let (command, is_line) = match name {
        "docker" | "podman" | "nerdctl" | "docker-compose" | "podman-compose" => {
            let from_container = after("exec run").map(|rest| Options::leading(rest, CONTAINER_VALUED).1);
            (from_container.and_then(|rest| rest.get(1..)), false)
        }
        "kubectl" | "oc" | "k" => (after("--"), false),
        "ssh" => {
            let rest = Options::leading(args, SSH_VALUED).1.get(1..);
            (rest.map(|rest| Options::leading(rest, SSH_VALUED).1), true)
        }
        "heroku" => (after("run").map(|rest| Options::leading(rest, "-a -r -e -s --app --remote").1), true),
        "fly" | "flyctl" | "gcloud" | "vagrant" => {
            (after("-C -c --command").and_then(|rest| rest.get(..1)), true)
        }
        "ddev" | "lando" | "sail" => (after("exec").or(Some(args)), false),
        _ => return,
    };
    let Some(command) = command else { return };
    let (here, log) = (std::mem::take(&mut sim.findings), sim.log.take());
    sim.subshell(|sim| {
        sim.position.cwd = None;
        match command {
            [] if is_line => script(sim, input, &[], ""),
            _ if is_line => script(sim, &command.join(" "), &[], input),
            _ => sim.run(command, input),
        }
    });
    let there = std::mem::replace(&mut sim.findings, here);
    sim.findings.adopt(&there, EVERYWHERE);
    sim.log = log;
}
