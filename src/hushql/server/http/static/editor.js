// The SQL editor, which is Ace. The draft outlasts a reload, and whatever replaces it can be undone.

import { completer } from "./completion.js";

// Tab must leave the editor, and the other commands would load more of Ace than the server has.
const UNWANTED = ["indent", "outdent", "find", "replace", "gotoline", "showSettingsMenu", "openCommandPalette", "modeSelect", "goToNextError", "goToPreviousError"];

export class Editor {
  #ace;
  #restore;
  // What the analyst wrote, while something that they chose stands in its place.
  #draft = null;
  #chosen = null;

  constructor(node, restore, schema, session) {
    ace.config.set("useStrictCSP", true);
    const editor = (this.#ace = ace.edit(node, {
      value: session.recall("draft") ?? "",
      mode: "ace/mode/sql",
      placeholder: `SELECT COUNT(*) FROM ${schema.tables[0].sql}`,
      textInputAriaLabel: "SQL",
      minLines: 6,
      maxLines: 22,
      wrap: true,
      tabSize: 2,
      showPrintMargin: false,
      showFoldWidgets: false,
      displayIndentGuides: false,
      highlightActiveLine: false,
      enableMobileMenu: false,
      enableBasicAutocompletion: [completer(schema)],
      enableLiveAutocompletion: true,
    }));
    editor.commands.removeCommands(Object.fromEntries(UNWANTED.map((name) => [name, editor.commands.byName[name] ?? { name }])));
    // Ace would narrow the first letter's offers, after a delay. This has it ask afresh at each letter.
    editor.commands.on("exec", ({ command }) => {
      if (command.name === "insertstring") editor.completer?.detach();
    });
    editor.renderer.setScrollMargin(8, 8);
    this.#restore = restore;
    restore.addEventListener("click", () => this.#put(this.#draft, null));
    this.watch(() => {
      // Once the analyst writes again, that is the draft.
      restore.hidden = true;
      session.keep({ draft: this.text });
    });
    session.signal.addEventListener("abort", () => editor.destroy());
  }

  get text() {
    return this.#ace.getValue();
  }

  watch(changed) {
    this.#ace.on("change", changed);
  }

  focus() {
    this.#ace.focus();
  }

  // Writes words at the cursor, apart from any word before them.
  insert(words) {
    const { row, column } = this.#ace.getSelectionRange().start;
    const follows = /[^\s.(]$/.test(this.#ace.session.getLine(row).slice(0, column));
    this.#ace.insert(follows ? ` ${words}` : words);
    this.#reveal();
  }

  replace(sql) {
    const isOwn = this.text.trim() && this.text !== this.#chosen;
    this.#put(sql, isOwn ? this.text : this.#draft);
    this.#chosen = this.text;
  }

  #put(sql, draft) {
    this.#ace.setValue(sql, 1);
    this.#draft = draft;
    this.#restore.hidden = draft === null;
    this.#reveal();
  }

  #reveal() {
    this.focus();
    this.#ace.container.scrollIntoView({ block: "nearest" });
  }
}
