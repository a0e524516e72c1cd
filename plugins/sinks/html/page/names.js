// The shorter forms of long names, which names.c made as the text reports do. They are only shown:
// whatever is compared, searched or added up goes by the whole name.

const READABLE = 72;
const shorterForms = new Map();
let cutNames = 0;

/** Returns the whole names. */
export function readNames(data) {
  cutNames = data.cutNames;
  return data.names.map(entry => {
    if (typeof entry === 'string')
      return entry;
    // A name that the page holds only part of may read like another, and its forms do not.
    shorterForms.set(entry[0], entry[0].includes('…') ? entry.slice(1) : entry);
    return entry[0];
  });
}

/** The longest form of at most this many letters, or else the shortest. */
export function shortName(name, letters = READABLE) {
  const forms = shorterForms.get(name) || [name];
  return forms.find(form => form.length <= letters) || forms[forms.length - 1];
}

/** What a search or a filter looks for. */
export function wantedText(input) {
  return input.value.trim().toLowerCase();
}

/** To follow a sentence that says that nothing was found. */
export function cutNamesNote() {
  return cutNames > 0 ? ` The page holds only part of ${cutNames} of its names.` : '';
}
