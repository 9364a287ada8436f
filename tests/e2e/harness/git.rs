//! A git repository around a package.

use super::Package;

impl Package {
    /// Makes `folder`, counted from the package, a repository with everything in it committed.
    pub fn committed_in(self, folder: &str) -> Self {
        self.write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
        self.write(format!("{folder}/.gitignore"), ".dub\n/home\ndub.selections.json\n");
        self.run(&format!("git init --quiet --initial-branch main {folder}")).exits(0);
        self.commit();
        self
    }

    pub fn commit(&self) {
        self.run("git add --all").exits(0);
        self.run("git commit --quiet --no-verify --message change").exits(0);
    }
}
