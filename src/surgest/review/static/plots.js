// What all charts share.

export const FONT = { family: "system-ui, sans-serif", size: 12, color: "#1c1c24" };
export const STILL = { displayModeBar: false, responsive: true };

// Plotly reads tags and entities in any text.
export const inert = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
