// Figures, as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** "12.3K" @param {number} value */
export const brief = (value) => compact.format(value < 10 ? Number(value.toFixed(1)) : value);

/** "12,345" @param {number} value */
export const count = (value) => value.toLocaleString("en");

/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @param {number} value @param {string} one @param {string} many */
export const counted = (value, one, many) => `${brief(value)} ${value === 1 ? one : many}`;

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 2 * 3600) return `${Math.round(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** @param {number} ms since 1970 */
export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");

/** "kafka source" @param {{type: string, role: string}} node */
export const kindOf = ({ type, role }) =>
  type === "dead_letters" ? "dead letters" : `${type} ${role}`;
