// Joins the CSS classes whose condition holds, as in classes("tiles", isCrowded && "tiny").
export const classes = (...names: (string | false | undefined)[]): string => names.filter(Boolean).join(" ");
