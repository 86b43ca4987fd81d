// What the reader chose on a page is kept with its place in the history, so Reload and Back bring it back.
// A browser's own memory restores controls without telling the scripts, so controls turn that off.
"use strict";

const recall = (name) => history.state?.[name];
const remember = (name, value) => history.replaceState({ ...history.state, [name]: value }, "");
