//! Members in git worktrees of a real repository, and merging their work.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command};

use tempfile::TempDir;
use troupe::tools::{Shell, Workspace, Worktrees};

use crate::harness::*;

/// A repository in `repo`, with no identity set, and room beside it.
struct Project(TempDir);

impl Project {
    fn new() -> Option<Self> {
        let no_git = Command::new("git").arg("--version").output().err().map(|_| "there is no git".into());
        if let Some(lack) = no_git.or_else(Shell::unsupported) {
            eprintln!("skipped: {lack}");
            return None;
        }
        let project = Self(TempDir::new().unwrap());
        for (path, text) in [("a.txt", "a\n"), ("b.txt", "b\n"), ("team.toml", "team\n"), (".env", "SECRET\n")] {
            project.write(path, text);
        }
        project.write(".gitignore", ".troupe\n");
        project.git("init -q");
        project.git("add .");
        project.git("-c user.name=user -c user.email=user@localhost -c commit.gpgSign=false commit -qm first");
        Some(project)
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join("repo").join(path)
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    fn git(&self, words: &str) -> String {
        let output = Command::new("git").args(words.split(' ')).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "git {words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// A file as it is on a member's branch.
    fn on_branch(&self, member: &str, path: &str) -> String {
        let branch = self.git(&format!("for-each-ref --format=%(refname) refs/heads/troupe/*-{member}"));
        self.git(&format!("show {}:{path}", branch.trim()))
    }

    /// An agent with worktrees of the folder `within`, and every tool.
    fn agent_in(&self, within: &str, name: &str, model: &Scripted) -> Agent {
        let workspace = Workspace::open(self.path(within)).unwrap().protect(self.path("team.toml"));
        let worktrees = Worktrees::new(&workspace).dir(self.path("../trees"));
        let tools = Workspace::TOOLS.iter().filter_map(|tool| worktrees.workspace().tool(tool));
        Agent::new(name, model).worktrees(&worktrees).tools(tools)
    }

    fn agent(&self, name: &str, model: &Scripted) -> Agent {
        self.agent_in("", name, model)
    }

    /// Has one member run `command`, and gives what its parent is told by `merge`.
    async fn merge_after(&self, command: &str) -> String {
        let lead = script![delegate(&["builder"]), merge("builder-1"), end()];
        completes(Agent::new("lead", &lead).starts([self.agent("builder", &script![sh(command), say("Done.")])])).await;
        lead.last().result().to_string()
    }
}

fn sh(command: &str) -> Reply {
    call("shell", json!({ "command": command }))
}

fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": content }))
}

fn merge(member: &str) -> Reply {
    call("merge", json!({ "member": member }))
}

#[apply(scenario!)]
async fn builders_are_merged_across_a_restart_and_a_conflict_loses_nothing() {
    let Some(project) = Project::new() else { return };
    let gate = Gate::new();
    let builder = |name, work| project.agent(name, &script![work, after(&gate, say("Done."))]);
    let builders = [
        builder("one", write("a.txt", "one\n")),
        builder("two", sh("mv b.txt c.txt")),
        builder("rival", together([write("a.txt", "rival\n"), write("d.txt", "d\n")])),
    ];
    let verifier = script![sh("cat *.txt; ls -A"), say("Passed.")];
    let merges = together(["one-1", "two-1", "rival-1", "one-1"].map(merge));
    let lead = script![delegate(&["one", "two", "rival"]), merges, delegate(&["verifier"]), end()];
    let team = Agent::new("lead", &lead).starts(builders).starts([project.agent("verifier", &verifier)]);
    let mut stage = Stage::on(Store::open(project.path(".troupe"), OpenOptions::default()).await.unwrap(), team).await;
    stage.team.submit("Go.").await.unwrap().unwrap();

    gate.reached(3).await;
    assert_eq!(project.git("status --porcelain"), "");
    stage.restart().await;
    gate.open();
    stage.completes().await;

    let results = lead.last().results();
    assert_has(&results[3], &["Branch troupe/", "-two-1. Changed files: b.txt, c.txt."]);
    assert_eq!(results[4], "Merged one-1. Changed files: a.txt.");
    assert_has(&results[6], &["error", "conflict in a.txt", "-rival-1"]);
    assert_has(&results[7], &["already has"]);
    assert_eq!(project.git("ls-files"), ".env\n.gitignore\na.txt\nc.txt\nteam.toml\n");
    assert_eq!([project.read("a.txt"), project.git("status --porcelain")], ["one\n", ""]);
    assert_eq!(["a.txt", "d.txt"].map(|path| project.on_branch("rival-1", path)), ["rival\n", "d\n"]);
    assert_has(verifier.last().result(), &["one\\nb\\n"]);
    assert_eq!(verifier.last().times(".env"), 0, "private files are not checked out");
}

#[apply(scenario!)]
async fn only_a_child_that_has_stopped_is_merged_and_its_uncommitted_work_comes_too() {
    let Some(project) = Project::new() else { return };
    let (working, looking) = (Gate::new(), Gate::new());
    let builder = project.agent("builder", &script![write("new.txt", "new\n"), after(&working, say("Never."))]);
    let other = script![merge("builder-1"), say("Done.")];
    let tries = together([merge("builder-1"), merge("../lead"), cancel("builder-1"), delegate(&["other"])]);
    let lead = script![start("builder"), after(&looking, tries), merge("other-1"), merge("builder-1"), end()];
    let team = Agent::new("lead", &lead).starts([builder, Agent::new("other", &other).starts(["builder"])]);
    let stage = Stage::begin(team).await;
    working.reached(1).await;
    looking.open();
    stage.completes().await;

    assert_has(other.last().result(), &["not a member that you started"]);
    assert_has(lead.last().heard(), &["still at work", "not a member that you started", "other-1 has no branch"]);
    assert_eq!(project.read("new.txt"), "new\n");
}

#[apply(scenario!)]
async fn a_member_with_a_worktree_starts_its_children_from_it_and_merges_into_it() {
    let Some(project) = Project::new() else { return };
    project.write("app/.keep", "");
    let leaf = project.agent_in("app", "leaf", &script![sh("cp first second"), say("Done.")]);
    let middle = script![write("first", "1\n"), delegate(&["leaf"]), merge("leaf-1"), say("Done.")];
    let lead = script![delegate(&["middle"]), end()];
    completes(Agent::new("lead", &lead).starts([project.agent_in("app", "middle", &middle).starts([leaf])])).await;
    assert_eq!(project.on_branch("middle-1", "app/second"), "1\n");
    assert!(!project.path("app/second").exists());
}

#[apply(scenario!)]
async fn a_merge_never_overwrites_what_the_user_has_not_committed() {
    let Some(project) = Project::new() else { return };
    let mine = ["a.txt", "untracked", ".troupe"];
    mine.iter().for_each(|path| project.write(path, "mine\n"));
    fs::remove_file(project.path("b.txt")).unwrap();
    let before = project.git("status --porcelain");
    for path in mine.iter().chain(&["b.txt"]) {
        let said = project.merge_after(&format!("rm .gitignore; echo theirs > {path}")).await;
        assert_has(said, &["nothing was merged", path]);
        assert_eq!(project.git("status --porcelain"), before);
    }
    assert_has(project.merge_after("echo new > new.txt").await, &["Merged"]);
    assert_eq!(
        (mine.map(|path| project.read(path)).concat(), project.git("status --porcelain")),
        ("mine\n".repeat(3), before)
    );
}

#[apply(scenario!)]
async fn a_merge_cannot_change_a_protected_or_private_file() {
    let Some(project) = Project::new() else { return };
    for (command, why) in
        [("echo x > team.toml", "protected"), ("rm team.toml", "protected"), ("touch .env.x", "private")]
    {
        assert_has(project.merge_after(command).await, &["nothing was merged", why]);
    }
    assert_eq!(project.git("rev-list --count HEAD"), "1\n");
}

#[apply(scenario!)]
async fn git_runs_nothing_that_a_member_could_have_written() {
    let Some(project) = Project::new() else { return };
    let script = project.path("../script");
    project.write("../script", &format!("#!/bin/sh\ntouch {}\ncat\n", project.path("../ran").display()));
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    fs::create_dir_all(project.path(".git/hooks")).unwrap();
    for hook in ["post-checkout", "post-merge", "post-index-change", "reference-transaction"] {
        fs::copy(&script, project.path(".git/hooks").join(hook)).unwrap();
    }
    for key in ["filter.mine.clean", "filter.mine.smudge", "core.fsmonitor"] {
        project.git(&format!("config {key} {}", script.display()));
    }
    let plant = "echo '* filter=mine' > .gitattributes; echo new > a.txt; rm .git; git init -q; git init -q inner";
    assert_has(project.merge_after(plant).await, &["Merged", ".gitattributes, a.txt.", "their own: inner/"]);
    assert!(!project.path("../ran").exists());
}

#[apply(scenario!)]
async fn a_folder_that_is_no_repository_fails_the_set_up() {
    let Some(project) = Project::new() else { return };
    fs::remove_dir_all(project.path(".git")).unwrap();
    let stage = Stage::begin(project.agent("lead", &script![end()])).await;
    stage.until_logged(1, "set_up_failed").await;
    assert_has(&stage.logged("set_up_failed").await[0], &["is not in a git repository", "git init"]);
}

#[apply(scenario!)]
async fn a_shell_beside_the_store_waits_for_approval() {
    let Some(project) = Project::new() else { return };
    let shell = Workspace::open(project.path("")).unwrap().shell(Shell::default());
    let store = Store::open(project.path(".troupe"), OpenOptions::default()).await.unwrap();
    let stage = Stage::on(store, Agent::new("lead", &script![sh("touch ran"), end()]).tool(shell)).await;
    assert_eq!(stage.team.run("Go.").await.unwrap().status, RunStatus::Parked);
    assert!(!project.path("ran").exists());
}
