//! Settings as text, laid out as `ucp_config_print` and `ucx_info -c` do. The text is a valid `ucx.conf`.

use super::table::{Settings, TABLE};

bitflags::bitflags! {
    /// What to print. The values are those of UCX's `ucs_config_print_flags_t`.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct PrintFlags: u32 {
        /// A `UCX_NAME=value` line for each setting. Alone, it gives no other line: UCXX relies on that.
        const CONFIG = 1;
        /// The title.
        const HEADER = 1 << 1;
        /// The meaning and syntax of each setting.
        const DOC = 1 << 2;
        /// Also the UCX settings that were given and have no effect.
        const HIDDEN = 1 << 3;
        /// `# ` before each setting that has its default value.
        const COMMENT_DEFAULT = 1 << 4;
    }
}

impl Settings {
    /// Every setting, as text.
    pub fn print(&self, title: &str, flags: PrintFlags) -> String {
        self.print_matching(title, flags, "")
    }

    /// The settings whose names contain `filter`, as text.
    pub fn print_matching(&self, title: &str, flags: PrintFlags, filter: &str) -> String {
        let mut text = String::new();
        if flags.contains(PrintFlags::HEADER) {
            text += &format!("#\n# {title}\n#\n\n");
        }
        if !flags.contains(PrintFlags::CONFIG) {
            return text;
        }
        let mut add = |name: &str, value: &str, is_default: bool, doc: &str| {
            let name = format!("UCX_{name}");
            if !name.contains(&filter.to_ascii_uppercase()) {
                return;
            }
            let mark = if is_default && flags.contains(PrintFlags::COMMENT_DEFAULT) { "# " } else { "" };
            let line = format!("{mark}{name}={value}\n");
            if flags.contains(PrintFlags::DOC) {
                let comment: String = doc.lines().map(|line| format!("#{line}\n")).collect();
                text += &format!("#\n{comment}#\n{line}\n");
            } else {
                text += &line;
            }
        };
        let defaults = Self::default();
        for setting in TABLE {
            let value = (setting.show)(self);
            let doc = format!("{}\n syntax:    {}", setting.doc, setting.expects);
            add(setting.name, &value, value == (setting.show)(&defaults), &doc);
        }
        if flags.contains(PrintFlags::HIDDEN) {
            for (name, value) in &self.without_effect {
                add(name, value, false, " A UCX setting that has no effect in rucx.");
            }
        }
        text
    }
}
