// Lists a ZIP file's entries as [name, read] pairs, where `read` gives the entry as a blob.

const END = 0x06054b50, END_BYTES = 22, LONGEST_COMMENT = 65535;
const STORED = 0, DEFLATED = 8, ENCRYPTED = 1, IN_ZIP64 = 0xffffffff;

const view = async (file, start, end) => new DataView(await file.slice(start, end).arrayBuffer());

export async function zipEntries(file) {
  const tail = await view(file, -END_BYTES - LONGEST_COMMENT);
  let at = tail.byteLength - END_BYTES;
  while (at >= 0 && tail.getUint32(at, true) !== END) at--;
  if (at < 0 || tail.getUint32(at + 16, true) === IN_ZIP64) {
    throw new Error(`"${file.name}" is cut short or too large a ZIP file. Unpack it, and drop the folder.`);
  }
  const index = await view(file, tail.getUint32(at + 16, true)), entries = [];
  const short = (offset) => index.getUint16(offset, true), long = (offset) => index.getUint32(offset, true);
  for (let place = 0; entries.length < tail.getUint16(at + 10, true);) {
    const [flags, method, size, start] = [short(place + 8), short(place + 10), long(place + 20), long(place + 42)];
    const name = new TextDecoder().decode(new Uint8Array(index.buffer, place + 46, short(place + 28)));
    entries.push([name, async () => {
      if (flags & ENCRYPTED || size === IN_ZIP64 || ![STORED, DEFLATED].includes(method)) {
        throw new Error("it is packed in a way that a browser cannot read; unpack it first");
      }
      const header = await view(file, start, start + 30);
      const first = start + 30 + header.getUint16(26, true) + header.getUint16(28, true), data = file.slice(first, first + size);
      return method === STORED ? data : new Response(data.stream().pipeThrough(new DecompressionStream("deflate-raw"))).blob();
    }]);
    place += 46 + short(place + 28) + short(place + 30) + short(place + 32);
  }
  return entries.filter(([name]) => !name.endsWith("/"));
}
