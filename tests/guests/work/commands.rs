//! Commands and files in a real sandbox, through the command line.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use onehost_lab::Effect;
use serde_json::{Value, json};

use crate::harness::{BOOT_ID, Run, Site, action, eventually, items, text};

const HOSTILE: &str = "$(reboot) `id` ; \"' {{ ssm:secret }} é\n*";
const SECRET: &str = "a-secret-that-is-long-enough";
/// The container's first command is `sleep infinity`, so its next start would leave a mark.
const TAMPER: &str = r#"
    mkdir /examined
    echo kept >/examined/file
    chmod 4755 /examined/file
    ln -s /etc/shadow /examined/link
    mkfifo /examined/pipe
    rm /etc/debian_version
    sleep=$(command -v sleep)
    mv "$sleep" /examined/sleep
    printf '#!/bin/sh\n[ "$1" != infinity ] || touch /examined/mark\nexec /examined/sleep "$@"\n' >"$sleep"
    chmod +x "$sleep"
"#;

struct Sandbox {
    site: Site,
    id: String,
    host: String,
}

#[test]
#[ignore = "needs guests"]
fn commands_and_files() {
    let site = Site::on_guests("pool: {warm: 1, max: 1}");
    site.inject("ec2:RunInstances", None, Effect::DenyAgent { starts: 1 });
    let (id, host) = site.claim();
    let woken = format!("lab exec {host} -- journalctl --unit onehost-wake-agent.service");
    site.ok(&woken).prints("the SSM agent has no worker");
    let sandbox = Sandbox { site, id, host };

    sandbox.commands_run_as_given();
    std::thread::scope(|scope| {
        // It outlasts one request's wait.
        scope.spawn(|| assert_eq!(sandbox.shell("echo one; sleep 40; echo two"), "one\ntwo\n"));
        sandbox.large_output_arrives_whole();
    });
    sandbox.it_is_a_place_to_work();
    sandbox.a_repeat_runs_nothing();
    sandbox.files_come_back_byte_for_byte();
    sandbox.links_lead_nowhere_on_the_host();
    sandbox.the_history_holds_nothing_readable();
    sandbox.the_bucket_holds_nothing_readable();
    sandbox.more_than_five_commands_run_at_once();
    sandbox.jobs_are_followed_and_killed();
    assert_eq!(sandbox.site.objects(), [""; 0]);
    // Last, because it ends the sandbox.
    sandbox.its_changes_are_examined_with_nothing_run();
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap().into()
}

impl Sandbox {
    fn run(&self, line: &str) -> Run {
        self.site
            .run(&format!("sandbox {}", line.replace("ID", &self.id)))
    }

    #[track_caller]
    fn ok(&self, line: &str) -> String {
        self.run(line).exits(0).stdout
    }

    #[track_caller]
    fn shell(&self, script: &str) -> String {
        self.ok(&format!("exec ID -- sh -ec {}", quoted(script)))
    }

    fn commands_run_as_given(&self) {
        let boot = self.ok(&format!("exec ID -- {BOOT_ID}"));
        // The SSM agent reboots a host whose script ends with this code.
        let failing = self
            .run("exec ID -- sh -c 'echo out; echo err >&2; exit 194'")
            .exits(194);
        assert_eq!([failing.stdout, failing.stderr], ["out\n", "err\n"]);
        // The long one goes through the bucket.
        let (hostile, long) = (quoted(HOSTILE), "x".repeat(100_000));
        let script = quoted(&format!(
            r#"printf '%s|' "$PWD" "$A" "$1" "${{#2}}"; {BOOT_ID}"#
        ));
        assert_eq!(
            self.ok(&format!(
                "exec ID --cwd ../tmp -e A={hostile} -- sh -c {script} sh {hostile} {long}"
            )),
            format!("/tmp|{HOSTILE}|{HOSTILE}|100000|{boot}")
        );
        self.run("exec ID --timeout 1 -- sleep 600")
            .exits(137)
            .says("stopped at its time limit");
        assert_eq!(
            self.run("exec ID -- no-such-program")
                .exits(127)
                .says("no-such-program: not found")
                .stdout,
            ""
        );
        self.run("exec ID --cwd absent -- true").exits(126);
    }

    fn large_output_arrives_whole(&self) {
        let program = "import sys; sys.stdout.buffer.write(bytes(range(256)) * 8000); sys.stderr.write(\"e\" * 2**24 + \"!\")";
        let result = self.run(&format!("exec ID --format json -- python3 -c '{program}'"));
        let result = result.exits(4).says("was cut").json();
        let stdout = BASE64_STANDARD
            .decode(text(&result["stdout_base64"]))
            .unwrap();
        assert!(stdout.into_iter().eq((0..=255).cycle().take(256 * 8000)));
        assert!(text(&result["stderr"]).ends_with("e!"));
        assert_eq!(
            (text(&result["stderr"]).len(), &result["truncated"]),
            (1 << 24, &json!(true))
        );
    }

    fn it_is_a_place_to_work(&self) {
        let script = "for it in python git make patch jq unzip xz; do command -v $it; done | wc -l; whoami; touch mine";
        let mut shell = self
            .site
            .command(&format!("sandbox exec {} -i -u user -- sh -e", self.id));
        shell.stdin(fs::File::open(self.site.write("script", script)).unwrap());
        assert_eq!(
            Run::of(script, shell.output().unwrap()).exits(0).stdout,
            "7\nuser\n"
        );
        self.run("cp -u user script ID:/etc/hostile")
            .exits(2)
            .says("Permission denied");

        let far = "tar cf far.tar --owner=1234567 mine; rm mine; tar xf far.tar; stat -c %u mine";
        // It prints once its command has long ended, and only then leaves its mark.
        let server =
            "(until [ -e request ]; do sleep 1; done; head -c 200000 /dev/zero; touch served) &";
        assert_eq!(self.shell(&format!("{far}; {server}")), "1234567\n");
        self.shell("sleep 3; touch request; for _ in $(seq 60); do [ -e served ] || sleep 1; done; rm served");
    }

    fn a_repeat_runs_nothing(&self) {
        let line = "exec ID --request-id once -- sh -c 'echo ran >> count; cat count'";
        self.site
            .inject("ssm:SendCommand", Some(2), Effect::LoseReply);
        assert_eq!(
            [self.ok(line), self.ok(line), self.shell("cat count")],
            ["ran\n"; 3]
        );
        self.run("exec ID --request-id once -- true")
            .exits(4)
            .says("another command");
    }

    fn files_come_back_byte_for_byte(&self) {
        let (site, name) = (&self.site, format!("-{HOSTILE}"));
        let contents: Vec<u8> = (0..300_000_u32)
            .map(|n| (n.wrapping_mul(n) >> 7) as u8)
            .collect();
        let script = site.write("in/deep/run", "#!/bin/sh\necho revised");
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
        site.write(&format!("in/{name}"), &contents);
        site.write("in/empty", "");
        symlink("empty", site.dir().join("in/link")).unwrap();

        self.ok("cp -r in ID:tree");
        self.ok(&format!(
            "cp {} ID:new/folder/",
            quoted(&format!("in/{name}"))
        ));
        assert_eq!(
            self.shell("cmp tree/-* new/folder/-*; mkfifo tree/pipe; tree/deep/run; find tree new ! -user 0 -o ! -group 0"), "revised\n"
        );
        let listing = self.run("ls ID tree --format json").exits(0).json();
        let listed: Vec<_> = items(&listing["entries"])
            .map(|it| [text(&it["name"]), text(&it["kind"])])
            .collect();
        assert_eq!(
            listed,
            [
                [&name, "file"],
                ["deep", "folder"],
                ["empty", "file"],
                ["link", "link"],
                ["pipe", "other"]
            ]
        );

        self.ok("cp -r ID:tree out");
        let mut diff = site.program("diff");
        Run::of(
            "diff",
            diff.args(["-r", "--no-dereference", "in", "out"])
                .output()
                .unwrap(),
        )
        .exits(0);
        self.ok(&format!(
            "cp ID:{} back",
            quoted(&format!("new/folder/{name}"))
        ));
        assert!(fs::read(site.dir().join("back")).unwrap() == contents);
        self.run("cp ID:absent back").exits(2).says("No such file");
        self.run("cp ID:tree/pipe back")
            .exits(2)
            .says("not a regular file");
        assert!(fs::read(site.dir().join("back")).unwrap() == contents);
    }

    fn links_lead_nowhere_on_the_host(&self) {
        let as_root = |script: &str| {
            self.site
                .ok(&format!("lab exec {} -- sh -ec '{script}'", self.host))
                .stdout
        };
        as_root("mkdir /canary; echo host > /canary/file");
        self.shell(
            "mkdir /canary; echo inner > /canary/file; ln -s /canary/file absolute; \
             ln -s ../../../../../../../../canary relative; ln -s /proc/1/root/canary/file magic",
        );
        assert_eq!(self.ok("cp ID:absolute -"), "inner\n");
        self.site.write("small/file", "written\n");
        self.ok("cp small/file ID:absolute");
        assert_eq!(self.ok("cp ID:relative/file -"), "written\n");
        self.ok("cp -r small ID:relative/more");
        // The last is a file of the host's, which the container may only read.
        for line in [
            "cp ID:magic -",
            "cp small/file ID:magic",
            "cp small/file ID:/etc/hosts",
        ] {
            self.run(line)
                .exits(2)
                .says("outside the sandbox's own layer");
        }
        assert_eq!(as_root("ls /canary; cat /canary/file"), "file\nhost\n");
    }

    fn the_history_holds_nothing_readable(&self) {
        self.site.write("secret", SECRET.repeat(200));
        let calls = self.site.calls_during(|| {
            self.ok(&format!(
                "exec ID -e A={SECRET} -- sh -c 'echo {SECRET} $A; echo $A >&2'"
            ));
            self.ok(&format!("cp secret ID:{SECRET}"));
            self.run(&format!("cp ID:{SECRET}/{SECRET} -")).exits(2);
        });
        let mut history = Vec::new();
        for call in &calls {
            match action(call).as_str() {
                "ssm:SendCommand" => history.push(call["params"].to_string().into_bytes()),
                "ssm:GetCommandInvocation" => {
                    let result = self
                        .site
                        .call("ssm:GetCommandInvocation", call["params"].clone());
                    let body = text(&result["StandardOutputContent"]);
                    let mut unpack = self.site.program("sh");
                    unpack.args([
                        "-c",
                        r#"echo "$1" | tail -n +2 | base64 -di | gzip -d"#,
                        "sh",
                        &body,
                    ]);
                    let reply: Value =
                        serde_json::from_slice(&unpack.output().unwrap().stdout).unwrap();
                    // The host's public key is read back from the history too.
                    let fields = Vec::from_iter(reply.as_object().unwrap().keys());
                    assert!(fields == ["sealed"] || fields == ["key"], "{fields:?}");
                    history.push(format!("{result} {reply}").into_bytes());
                }
                _ => {}
            }
        }
        assert!(history.len() >= 6);
        for record in history {
            let words = record.split(|it| !(it.is_ascii_alphanumeric() || b"-_".contains(it)));
            let decoded = words.filter_map(|word| BASE64_URL_SAFE_NO_PAD.decode(word).ok());
            for bytes in decoded.chain([record.clone()]) {
                let readable = String::from_utf8_lossy(&bytes);
                let telling = [SECRET, "X-Amz-", "reply_key"];
                assert!(
                    !telling.iter().any(|it| readable.contains(it)),
                    "{readable}"
                );
            }
        }
    }

    fn the_bucket_holds_nothing_readable(&self) {
        let (site, large) = (&self.site, SECRET.repeat(1000));
        site.write("secret", &large);
        // So that every object can be looked at afterwards.
        site.inject("s3:DeleteObject", None, Effect::Deny);
        self.ok("cp secret ID:secret");
        assert!(self.ok("cp ID:secret -") == large);
        assert!(
            self.ok(&format!("exec ID -e A={large} -- printenv A"))
                .trim()
                == large
        );
        site.heal();
        let objects = site.objects();
        assert_eq!(objects.len(), 4);
        for key in objects {
            assert!(!site.s3("GET", &format!("/{key}"), "").0.contains(SECRET));
            site.s3("DELETE", &format!("/{key}"), "");
        }
    }

    fn more_than_five_commands_run_at_once(&self) {
        let job = self.ok("exec ID --detach -- sleep 86400");
        let count = format!(
            "lab exec {} -- pgrep -fc '^python3 -BEsS .*[r]elay.py'",
            self.host
        );
        std::thread::scope(|scope| {
            for _ in 0..7 {
                scope.spawn(|| self.run(&format!("wait ID {job}")).exits(137));
            }
            eventually("six are waiting", || {
                self.site
                    .run(&count)
                    .stdout
                    .trim()
                    .parse()
                    .is_ok_and(|it: u32| it >= 6)
            });
            self.ok(&format!("kill ID {job}"));
        });
    }

    fn jobs_are_followed_and_killed(&self) {
        let start = |script: &str| {
            self.ok(&format!("exec ID --detach -- sh -c '{script}'"))
                .trim()
                .to_owned()
        };
        let gated = start("echo one; until [ -e gate ]; do sleep 1; done; echo two; exit 3");
        let (family, endless) = (
            start("sleep 86401 & sleep 86401"),
            start("echo begun; sleep 86400"),
        );
        self.run(&format!("wait ID {gated} --timeout 1"))
            .exits(4)
            .says("still running");
        std::thread::scope(|scope| {
            scope.spawn(|| assert_eq!(self.ok(&format!("logs ID {gated} --follow")), "one\ntwo\n"));
            self.shell("sleep 5; touch gate");
        });
        self.run(&format!("wait ID {gated}")).exits(3);

        let killed = self
            .run(&format!("kill ID {family} --format json"))
            .exits(0)
            .json();
        assert_eq!(
            (&killed["state"], &killed["exit_code"]),
            (&json!("killed"), &json!(137))
        );
        assert_eq!(
            self.shell("grep -ls '8640[1]' /proc/[0-9]*/cmdline | wc -l"),
            "0\n"
        );
        let (_, closed) = std::io::pipe().unwrap();
        let mut follow = self
            .site
            .command(&format!("sandbox logs {} {endless} --follow", self.id));
        assert!(follow.stdout(closed).status().unwrap().success());
        self.run("logs ID job-00000000000000000000")
            .exits(2)
            .says("no such job");
        self.site.ok("audit");

        // With every other sign of use a day old, the job that nobody follows still keeps it from being idle.
        let age = "touch -c -d yesterday /run/onehost-used /var/lib/onehost/jobs/*";
        self.site
            .ok(&format!("lab exec {} -- sh -c '{age}'", self.host));
        assert_eq!(self.idle_seconds(), 0);
        self.ok(&format!("kill ID {endless}"));
        assert!(self.idle_seconds() < 600);
    }

    fn its_changes_are_examined_with_nothing_run(&self) {
        let (site, host) = (&self.site, &self.host);
        let is_stopped = || site.state_of(host) == "stopped";
        self.shell(TAMPER);
        site.ok(&format!("host quarantine {host}"));
        eventually("the host has stopped", is_stopped);
        site.ok(&format!("host examine {host} --output examined.tar"));
        eventually("the host has stopped again", is_stopped);

        let tar = |line: &str| {
            let mut tar = site.program("tar");
            tar.arg("--file=examined.tar").args(line.split(' '));
            Run::of(line, tar.output().unwrap()).exits(0).stdout
        };
        let members = tar("--list");
        for name in ["host.json", "evidence.json", "changes.jsonl"] {
            assert!(members.lines().any(|it| it == name), "{name}");
        }
        let examined = members
            .lines()
            .filter_map(|it| it.strip_prefix("files/examined/"))
            .filter(|it| !it.is_empty());
        // The mark is not among them.
        assert_eq!(Vec::from_iter(examined), ["file", "sleep"]);
        let details = tar("--list --verbose");
        assert!(details.lines().all(|it| it.starts_with(['-', 'd'])));
        assert!(tar("--list --verbose files/examined/file").starts_with("-rw-r--r--"));
        assert_eq!(tar("--extract --to-stdout files/examined/file"), "kept\n");

        let changes = tar("--extract --to-stdout changes.jsonl");
        let change = |path: &str| -> Value {
            let field = format!(r#""path": "{path}","#);
            let line = changes.lines().find(|it| it.contains(&field));
            serde_json::from_str(line.expect(path)).unwrap()
        };
        assert_eq!(change("/examined/file")["mode"], 0o4755);
        assert_eq!(change("/examined/file")["owner"], 0);
        assert_eq!(change("/examined/link")["target"], "/etc/shadow");
        assert_eq!(change("/examined/pipe")["kind"], "other");
        assert_eq!(change("/etc/debian_version")["kind"], "deleted");
    }

    fn idle_seconds(&self) -> u64 {
        let script = "cd $(dirname /run/onehost-agent/*/tend.py); python3 -B -c \"import tend; print(tend.idle_seconds())\"";
        let said = self
            .site
            .ok(&format!("lab exec {} -- sh -c '{script}'", self.host));
        said.stdout.trim().parse().unwrap()
    }
}
