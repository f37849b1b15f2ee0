export const unknown = "–";

const exact = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clockFace = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const calendar = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const number = (n) => (n == null ? unknown : (n < 1e7 ? exact : compact).format(n));
export const short = (n) => compact.format(n);
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const clock = (time) => clockFace.format(new Date(time));
export const date = (time) => calendar.format(new Date(time));

// duration is written as the reasons write it, such as 2m21s.
export function duration(seconds) {
  if (seconds == null) return unknown;
  if (seconds > 0 && seconds < 1) return `${Math.ceil(seconds * 1000)}ms`;
  if (seconds < 10) return `${exact.format(seconds)}s`;
  if (seconds >= 172800) return `${short(seconds / 86400)}d`;
  const [n, large, small] = seconds < 3599.5 ? [Math.round(seconds), "m", "s"] : [Math.round(seconds / 60), "h", "m"];
  return (n >= 60 ? Math.floor(n / 60) + large : "") + (n % 60 ? (n % 60) + small : "");
}

// between takes both times from the controller, since the browser's clock may be wrong.
export const between = (from, to) => duration(Math.max(0, Math.round((Date.parse(to) - Date.parse(from)) / 1000)));
