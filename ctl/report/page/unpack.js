// The data that the page carries, as deflated JSON in base64.

export async function unpack() {
  const binary = atob(document.getElementById("data")?.textContent ?? "");
  const packed = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) packed[i] = binary.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}
