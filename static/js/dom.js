// Finding the elements of a page.

export const byId = (id) => document.getElementById(id);
