//! Holds the source tree to docs/architecture.md: a folder imports only from those listed after it
//! there, and the files within a folder do not import each other in a circle.
//!
//! An import counts against the file that defines the name, so a `pub use` hides no cycle and makes
//! none. Unit tests may import anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};

/// A module or an item, from the root of the crate: `["exec", "join", "Probe"]`.
type ItemPath = Vec<String>;

/// The ways in, which use the public API alone.
const FRONT_ENDS: [&str; 3] = ["shell", "adbc", "server"];

#[test]
fn the_folders_are_those_of_the_architecture_page() {
    let folders = std::fs::read_dir("src")
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let folders: BTreeSet<String> =
        folders.filter(|name| name != "lib.rs" && name != "main.rs").collect();
    assert_eq!(folders, BTreeSet::from_iter(documented_layers()));
}

#[test]
fn imports_point_down_and_make_no_cycles() {
    let faults = faults(&Tree::read(Path::new("src")), &documented_layers());
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn planted_faults_are_found() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod high; mod low;"),
        ("main.rs", ""),
        ("high/mod.rs", "mod a; mod b; pub use a::A;"),
        ("high/a.rs", "pub struct A(super::b::B);"),
        ("high/b.rs", "use super::A; pub struct B;"),
        ("low/mod.rs", "use crate::high::A;"),
    ];
    for (name, source) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, source).unwrap();
    }
    let faults = faults(&Tree::read(folder.path()), &["high".into(), "low".into()]);
    let expected = [
        "low imports high::a::A, from a higher layer",
        "a cycle in high/:\n  high::a imports high::b::B\n  high::b imports high::a::A",
    ];
    assert_eq!(faults, expected);
}

/// The folders in the first column of the page's table, from the top down.
fn documented_layers() -> Vec<String> {
    let page = std::fs::read_to_string("docs/architecture.md").unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| folder"))
        .take_while(|line| line.starts_with('|'));
    let names = rows.flat_map(|row| row.split('|').nth(1).unwrap().split('`'));
    names.filter_map(|name| name.strip_suffix('/')).map(String::from).collect()
}

fn faults(tree: &Tree, layers: &[String]) -> Vec<String> {
    let mut faults = Vec::new();
    // For each folder, which of its entries imports from which, with an example.
    let mut graphs: BTreeMap<ItemPath, Graph> = BTreeMap::new();
    for (path, module) in tree.0.iter().filter(|(path, _)| !path.is_empty()) {
        for glob in &module.globs {
            faults.push(format!(
                "{} imports {}::*, which hides what it needs",
                path.join("::"),
                glob.join("::")
            ));
        }
        for import in &module.imports {
            let (home, name) = tree.definition(import);
            let example = format!(
                "{} imports {}",
                path.join("::"),
                [home.clone(), Vec::from_iter(name)].concat().join("::")
            );
            let shared = path.iter().zip(&home).take_while(|(a, b)| a == b).count();
            if shared == 0 {
                faults.extend(
                    layer_fault(&path[0], import, &home, layers)
                        .map(|fault| format!("{example}, {fault}")),
                );
            } else if home != *path {
                let entry = |module: &ItemPath| module.get(shared).cloned().unwrap_or("mod".into());
                let edges = graphs
                    .entry(path[..shared].to_vec())
                    .or_default()
                    .entry(entry(path))
                    .or_default();
                edges.entry(entry(&home)).or_insert(example);
            }
        }
    }
    for (folder, graph) in &graphs {
        for cycle in cycles(graph) {
            faults.push(format!("a cycle in {}/:\n  {}", folder.join("/"), cycle.join("\n  ")));
        }
    }
    faults.dedup();
    faults
}

/// What is wrong with an import by the top folder `from`, of something defined in the module
/// `home`.
fn layer_fault(
    from: &str,
    import: &[String],
    home: &[String],
    layers: &[String],
) -> Option<&'static str> {
    let depth = |folder: &str| layers.iter().position(|layer| layer == folder);
    if depth(home.first()?) < depth(from) {
        return Some("from a higher layer");
    }
    // What is public is named at the root of the crate, wherever it is defined.
    let is_public = import[0] == "api" || depth(&import[0]).is_none();
    let is_front_end = |folder: &str| FRONT_ENDS.contains(&folder);
    (is_front_end(from) && !is_public && !is_front_end(&import[0]))
        .then_some("which is not the public API")
}

/// From each node to each that it imports, with an example of the import.
type Graph = BTreeMap<String, BTreeMap<String, String>>;

/// For each set of nodes that all reach each other, the imports among them.
fn cycles(graph: &Graph) -> Vec<Vec<String>> {
    let reach: BTreeMap<&String, _> =
        graph.keys().map(|node| (node, reachable(graph, node))).collect();
    let mut components: BTreeMap<&String, Vec<String>> = BTreeMap::new();
    for (from, edges) in graph {
        let leads_back =
            |node: &String| reach.get(node).is_some_and(|reached| reached.contains(from));
        let Some(first) = reach[from].iter().copied().find(|node| leads_back(node)) else {
            continue;
        };
        let within = edges.iter().filter(|(to, _)| leads_back(to));
        components.entry(first).or_default().extend(within.map(|(_, example)| example.clone()));
    }
    components.into_values().collect()
}

fn reachable<'g>(graph: &'g Graph, start: &String) -> BTreeSet<&'g String> {
    let successors = |node: &String| graph.get(node).into_iter().flat_map(BTreeMap::keys);
    let mut reached = BTreeSet::new();
    let mut pending: Vec<&String> = successors(start).collect();
    while let Some(node) = pending.pop() {
        if reached.insert(node) {
            pending.extend(successors(node));
        }
    }
    reached
}

/// Every file's module, by its path.
struct Tree(BTreeMap<ItemPath, Module>);

#[derive(Default)]
struct Module {
    path: ItemPath,
    children: BTreeSet<String>,
    defines: BTreeSet<String>,
    /// What each name that a `use` brings in stands for.
    aliases: BTreeMap<String, ItemPath>,
    /// Those of them that come from a `pub use`.
    reexported_names: BTreeSet<String>,
    /// The modules of `pub use module::*`.
    reexported: Vec<ItemPath>,
    /// The modules of any other `use module::*`.
    globs: Vec<ItemPath>,
    /// All that its own code names within the crate.
    imports: BTreeSet<ItemPath>,
    /// While it is read: how many `mod name { ... }` blocks are open.
    inline_depth: usize,
}

impl Tree {
    fn read(folder: &Path) -> Self {
        let mut tree = Self(BTreeMap::new());
        // The program's modules are treated as the library's, and the library's root replaces the
        // program's.
        tree.read_module(&folder.join("main.rs"), Vec::new());
        tree.read_module(&folder.join("lib.rs"), Vec::new());
        tree
    }

    fn read_module(&mut self, file: &Path, path: ItemPath) {
        let syntax = syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap();
        let mut module = Module { path: path.clone(), ..Module::default() };
        for item in &syntax.items {
            if let syn::Item::Mod(child) = item
                && child.content.is_none()
                && !is_test(&child.attrs)
            {
                module.children.insert(child.ident.to_string());
            }
        }
        module.visit_file(&syntax);
        for child in &module.children {
            self.read_module(&file_of(file, child), [path.clone(), vec![child.clone()]].concat());
        }
        self.0.insert(path, module);
    }

    /// The module that defines what `path` names, and its name there unless it is that module
    /// itself.
    fn definition(&self, path: &[String]) -> (ItemPath, Option<String>) {
        let length =
            (0..=path.len()).rfind(|&length| self.0.contains_key(&path[..length])).unwrap();
        let (home, rest) = path.split_at(length);
        let Some(name) = rest.first() else { return (home.to_vec(), None) };
        let module = &self.0[home];
        if module.defines.contains(name) {
            return (home.to_vec(), Some(name.clone()));
        }
        if let Some(target) = module.aliases.get(name) {
            return self.definition(&[target, &rest[1..]].concat());
        }
        let exports = |source: &&ItemPath| {
            let source = &self.0[*source];
            source.defines.contains(name) || source.reexported_names.contains(name)
        };
        match module.reexported.iter().find(exports) {
            Some(source) => self.definition(&[source, rest].concat()),
            None => (home.to_vec(), Some(name.clone())),
        }
    }
}

fn file_of(parent: &Path, child: &str) -> PathBuf {
    let is_root_of_folder =
        ["mod.rs", "lib.rs", "main.rs"].iter().any(|name| parent.ends_with(name));
    let folder = if is_root_of_folder {
        parent.parent().unwrap().to_owned()
    } else {
        parent.with_extension("")
    };
    let plain = folder.join(format!("{child}.rs"));
    if plain.exists() { plain } else { folder.join(child).join("mod.rs") }
}

/// Whether an item is under `cfg(test)`, or `cfg(all(test, ...))`.
fn is_test(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        let syn::Meta::List(list) = &attribute.meta else { return false };
        let condition = list.tokens.to_string().replace(' ', "");
        list.path.is_ident("cfg") && (condition == "test" || condition.starts_with("all(test,"))
    })
}

impl Module {
    /// A written path as one from the root, unless it leads outside the crate or names something of
    /// this module's.
    fn absolute(&self, written: &[String]) -> Option<ItemPath> {
        let (first, rest) = written.split_first()?;
        let ups = written.iter().take_while(|segment| *segment == "super").count();
        match first.as_str() {
            "crate" | "skep" => Some(rest.to_vec()),
            "self" if !rest.is_empty() => Some([&self.path, rest].concat()),
            "super" if ups <= self.inline_depth => None,
            "super" => Some(
                [
                    &self.path[..self.path.len().saturating_sub(ups - self.inline_depth)],
                    &written[ups..],
                ]
                .concat(),
            ),
            _ if self.children.contains(first) && !rest.is_empty() => {
                Some([&self.path, written].concat())
            }
            _ => Some([self.aliases.get(first)?, rest].concat()),
        }
    }

    fn add_use(&mut self, tree: &syn::UseTree, prefix: &[String], visibility: &syn::Visibility) {
        let extended = |name: &syn::Ident| match name.to_string() {
            name if name == "self" && !prefix.is_empty() => prefix.to_vec(),
            name => [prefix, &[name]].concat(),
        };
        let is_reexport = !matches!(visibility, syn::Visibility::Inherited);
        let (written, alias) = match tree {
            syn::UseTree::Path(step) => {
                return self.add_use(&step.tree, &extended(&step.ident), visibility);
            }
            syn::UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use(item, prefix, visibility);
                }
                return;
            }
            syn::UseTree::Glob(_) => {
                let Some(mut source) = self.absolute(&[prefix, &["*".into()]].concat()) else {
                    return;
                };
                source.pop();
                // The variants of an enum are no module's contents.
                if source.last().is_none_or(|name| name.starts_with(char::is_lowercase)) {
                    if is_reexport { &mut self.reexported } else { &mut self.globs }.push(source);
                }
                return;
            }
            syn::UseTree::Name(name) => (extended(&name.ident), None),
            syn::UseTree::Rename(renamed) => {
                (extended(&renamed.ident), Some(renamed.rename.to_string()))
            }
        };
        let Some(target) = self.absolute(&written) else { return };
        // A module's name is only a way to its items, each of which counts where it is used.
        let name = alias.unwrap_or_else(|| written[written.len() - 1].clone());
        let may_be_module = name.starts_with(char::is_lowercase);
        if is_reexport {
            self.reexported_names.insert(name.clone());
        } else if !may_be_module {
            self.imports.insert(target.clone());
        }
        self.aliases.insert(name, target);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &syn::Item) {
        use syn::Item;
        let (attributes, name) = match item {
            Item::Const(it) => (&it.attrs, Some(&it.ident)),
            Item::Enum(it) => (&it.attrs, Some(&it.ident)),
            Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
            Item::Static(it) => (&it.attrs, Some(&it.ident)),
            Item::Struct(it) => (&it.attrs, Some(&it.ident)),
            Item::Trait(it) => (&it.attrs, Some(&it.ident)),
            Item::Type(it) => (&it.attrs, Some(&it.ident)),
            Item::Impl(it) => (&it.attrs, None),
            Item::Mod(it) => (&it.attrs, None),
            Item::Use(it) if !is_test(&it.attrs) => return self.add_use(&it.tree, &[], &it.vis),
            _ => return,
        };
        if !is_test(attributes) {
            self.defines.extend(name.map(syn::Ident::to_string));
            let nesting = usize::from(matches!(item, Item::Mod(_)));
            self.inline_depth += nesting;
            visit::visit_item(self, item);
            self.inline_depth -= nesting;
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let written: ItemPath =
            path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        self.imports.extend(self.absolute(&written));
        visit::visit_path(self, path);
    }

    /// `pub(super)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
