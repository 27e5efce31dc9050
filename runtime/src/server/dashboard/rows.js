// The order of the tree's rows.

/** @import { Member } from "./types.js" */

/** @typedef {{member: Member, depth: number, place: number, siblings: number, children: number}} Row */

/**
 * The members that are wanted and their ancestors, depth first, without those under a folded member.
 * @param {Member[]} members In order of starting, so a parent comes before its children.
 * @param {(member: Member) => boolean} isWanted @param {Set<string>} folded
 */
export function rowsOf(members, isWanted, folded) {
  /** Each member's children, the last first. @type {Map<string | null, Member[]>} */
  const under = new Map();
  for (const member of members.toReversed()) {
    if (!under.has(member.name) && !isWanted(member)) continue;
    if (!under.get(member.parent)?.push(member)) under.set(member.parent, [member]);
  }
  /** @type {[Row[], Row[]]} */
  const [rows, stack] = [[], []];
  /** @param {string | null} parent @param {number} depth */
  function descend(parent, depth) {
    under.get(parent)?.forEach((member, back, { length: siblings }) => {
      stack.push({ member, depth, place: siblings - back, siblings, children: under.get(member.name)?.length ?? 0 });
    });
  }
  descend(null, 0);
  for (let row = stack.pop(); row; row = stack.pop()) {
    rows.push(row);
    if (!folded.has(row.member.name)) descend(row.member.name, row.depth + 1);
  }
  return rows;
}
