// Shows the frames of a rayloupe session on a canvas, and sends it the user's input.
// The page and the notebook widget differ only in their transport. protocol.py has the messages.

const MAX_SIDE = 16384; // pixels
const MAX_TEXT_LENGTH = 65536;
const UPLOAD_CHUNK_BYTES = 256 * 1024;
const UPLOAD_WINDOW_CHUNKS = 2;
const PIXELS_PER_NOTCH = 100;
const ZOOM_PER_NOTCH = 1.25;
const RECONNECT_MILLISECONDS = [100, 500, 1000, 2000, 5000];
const BUTTON_BITS = { left: 1, right: 2, middle: 4 };
const BROWSER_SHORTCUTS = "vrltwn+-=0"; // with Ctrl or Command

function packMessage(message, payload = new Uint8Array()) {
  const header = new TextEncoder().encode(JSON.stringify(message));
  const packet = new Uint8Array(4 + header.length + payload.length);
  new DataView(packet.buffer).setUint32(0, header.length, true);
  packet.set(header, 4);
  packet.set(payload, 4 + header.length);
  return packet.buffer;
}

function unpackMessage(view) {
  const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  const headerEnd = 4 + view.getUint32(0, true);
  const header = new TextDecoder().decode(bytes.subarray(4, headerEnd));
  return [JSON.parse(header), bytes.subarray(headerEnd)];
}

function appendElement(parent, tag, style) {
  const element = parent.appendChild(document.createElement(tag));
  element.style.cssText = style;
  return element;
}

function getModifiers(event) {
  const isAltGraph = event.getModifierState("AltGraph"); // Windows reports it as Ctrl and Alt
  const states = {
    ctrl: event.metaKey || (event.ctrlKey && !isAltGraph),
    shift: event.shiftKey,
    alt: event.altKey,
  };
  return Object.keys(states).filter((name) => states[name]);
}

function decodePatches(patches, payload) {
  let offset = 0;
  return Promise.all(
    patches.map((patch) => {
      const bytes = payload.subarray(offset, (offset += patch.byte_count));
      const blob = new Blob([bytes], { type: `image/${patch.format}` });
      return createImageBitmap(blob, { colorSpaceConversion: "none" });
    }),
  );
}

// Returns a [relative path, File] pair for each file under a dropped FileSystemEntry.
async function listFiles(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = entry.createReader();
  const files = [];
  for (;;) {
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return files;
    for (const child of entries) files.push(...(await listFiles(child)));
  }
}

class Viewer {
  // `openTransport({onPacket, onClose})` returns an object with `send(buffer)` and `close()`.
  constructor(container, openTransport, { bookmark = null, isEmbedded = false } = {}) {
    Object.assign(this, { container, openTransport, bookmark, isEmbedded });
    container.dataset.lmSuppressShortcuts = "true"; // keeps JupyterLab's shortcuts out
    const fill = "position:absolute;left:0;top:0;width:100%;height:100%;";
    this.canvas = appendElement(container, "canvas", `${fill}object-fit:contain;touch-action:none`);
    this.context = this.canvas.getContext("2d", { alpha: false });
    // Only an editable element receives composed text and pastes.
    this.textInput = appendElement(container, "textarea", `${fill}opacity:0;pointer-events:none`);
    this.textInput.setAttribute("aria-label", "rayloupe");
    this.textInput.setAttribute("autocapitalize", "off");
    this.notice = appendElement(
      container,
      "div",
      "position:absolute;left:50%;top:40px;transform:translateX(-50%);padding:8px 16px;" +
        "border-radius:4px;background:#2c4669;color:#fff;font:14px sans-serif;pointer-events:none",
    );
    this.notice.setAttribute("role", "status");
    this.listeners = new AbortController();
    this.touches = new Map();
    this.buttons = 0;
    this.failureCount = 0;
    this.isOnScreen = true;
    this.observeSize();
    this.listenToPointer();
    this.listenToKeyboard();
    this.listenToDrops();
    this.showNotice("Connecting…");
    this.connect();
  }

  listen(target, type, listener) {
    target.addEventListener(type, listener, { signal: this.listeners.signal, passive: false });
  }

  showNotice(text, seconds = 0) {
    this.notice.textContent = text;
    this.notice.hidden = !text;
    clearTimeout(this.noticeTimer);
    if (seconds) this.noticeTimer = setTimeout(() => this.showNotice(""), 1000 * seconds);
  }

  connect() {
    const connection = { queue: Promise.resolve(), downloadChunks: [], uploadCallbacks: [] };
    this.connection = connection;
    connection.transport = this.openTransport({
      onPacket: (view) => {
        const [message, payload] = unpackMessage(view);
        // Images are decoded concurrently, but all messages take effect in order.
        const content = message.patches ? decodePatches(message.patches, payload) : payload;
        connection.queue = connection.queue
          .then(async () => this.handleMessage(connection, message, await content))
          .catch((error) => {
            console.error(error);
            connection.transport.close();
          });
      },
      onClose: () => connection.queue.then(() => this.handleClose(connection)),
    });
  }

  handleClose(connection) {
    connection.hello = null;
    for (const callback of connection.uploadCallbacks) callback("The upload was interrupted.");
    if (this.listeners.signal.aborted) return;
    this.canvas.dataset.state = "disconnected";
    this.showNotice("The connection was lost. Reconnecting…");
    const index = Math.min(this.failureCount++, RECONNECT_MILLISECONDS.length - 1);
    this.reconnectTimer = setTimeout(() => this.connect(), RECONNECT_MILLISECONDS[index]);
  }

  close() {
    this.listeners.abort();
    clearTimeout(this.reconnectTimer);
    for (const observer of this.observers) observer.disconnect();
    this.connection.transport.close();
  }

  send(message, payload) {
    const { hello, transport } = this.connection;
    if (hello?.can_control || (hello && ["ack", "resize"].includes(message.type))) {
      transport.send(packMessage(message, payload));
    }
  }

  handleMessage(connection, message, content) {
    if (connection !== this.connection) return;
    switch (message.type) {
      case "hello":
        connection.hello = message;
        this.failureCount = 0;
        this.showNotice(message.can_control ? "" : "This link is watch-only.", 4);
        this.sendSize();
        if (this.bookmark) this.send({ type: "gotobookmark", name: this.bookmark });
        this.bookmark = null;
        break;
      case "status":
        if (!this.isEmbedded) document.title = message.title;
        if (connection.hello.can_control) this.canvas.style.cursor = message.cursor;
        this.textInput.inputMode = message.is_editing_text ? "text" : "none";
        break;
      case "update":
        this.drawUpdate(message, content);
        break;
      case "clipboard":
        this.copyText(message.text);
        break;
      case "downloadchunk":
        connection.downloadChunks.push(content);
        if (message.is_last) this.saveFile(message.name, connection.downloadChunks.splice(0));
        break;
      case "uploadack":
        connection.uploadCallbacks.shift()?.(message.error);
        break;
      case "end":
        this.close();
        this.canvas.dataset.state = "ended";
        this.showNotice("rayloupe has quit.");
        return;
    }
    if ("sequence" in message) this.send({ type: "ack", sequence: message.sequence });
  }

  drawUpdate({ size, patches, is_exact: isExact }, bitmaps) {
    const { canvas, context } = this;
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    patches.forEach(({ left, top, width, height, scale }, index) => {
      const bitmap = bitmaps[index];
      context.drawImage(bitmap, 0, 0, width / scale, height / scale, left, top, width, height);
      bitmap.close();
    });
    canvas.dataset.state = isExact ? "exact" : "refining";
  }

  async copyText(text) {
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      window.prompt("The browser denied access to the clipboard. Copy this text:", text);
    }
  }

  saveFile(name, chunks) {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(chunks, { type: "application/octet-stream" }));
    link.download = name;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  }

  observeSize() {
    const visibility = new IntersectionObserver((entries) => {
      this.isOnScreen = entries.at(-1).isIntersecting;
      this.sendSize();
    });
    this.observers = [visibility, new ResizeObserver(() => this.sendSize())];
    for (const observer of this.observers) observer.observe(this.container);
    this.listen(document, "visibilitychange", () => this.sendSize());
    // Moving the window to another screen changes the pixel ratio, but not the size.
    const watchPixelRatio = () => {
      const query = matchMedia(`(resolution: ${devicePixelRatio}dppx)`);
      const options = { once: true, signal: this.listeners.signal };
      query.addEventListener("change", () => (this.sendSize(), watchPixelRatio()), options);
    };
    watchPixelRatio();
  }

  sendSize() {
    const { width, height } = this.canvas.getBoundingClientRect();
    const ratio = Math.max(Math.min(devicePixelRatio, 8, MAX_SIDE / Math.max(width, height)), 0.25);
    const scale = this.isOnScreen && !document.hidden ? ratio : 0;
    const [pixelWidth, pixelHeight] = [width, height].map((side) => Math.round(side * scale));
    this.send({ type: "resize", width: pixelWidth, height: pixelHeight, pixel_ratio: ratio });
  }

  sendMove({ clientX, clientY }) {
    const { canvas } = this;
    const box = canvas.getBoundingClientRect();
    const scale = Math.max(canvas.width / box.width, canvas.height / box.height);
    const x = (clientX - box.left - box.width / 2) * scale + canvas.width / 2;
    const y = (clientY - box.top - box.height / 2) * scale + canvas.height / 2;
    if (Number.isFinite(x + y)) this.send({ type: "move", x, y });
  }

  // A second button that is pressed during a drag causes only a pointermove event.
  sendButtons(buttons, modifiers) {
    for (const [button, bit] of Object.entries(BUTTON_BITS)) {
      if ((buttons ^ this.buttons) & bit) {
        this.send({ type: "button", button, is_down: Boolean(buttons & bit), modifiers });
      }
    }
    this.buttons = buttons;
  }

  sendPinch(factor) {
    const y = Math.log(factor) / Math.log(ZOOM_PER_NOTCH);
    if (Number.isFinite(y)) this.send({ type: "wheel", x: 0, y, is_pinch: true });
  }

  // Two fingers pan with their midpoint, and zoom with their distance.
  handleTouch(event) {
    const measure = ([a, b]) => b && Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    const previousDistance = measure([...this.touches.values()]);
    if (event.buttons) this.touches.set(event.pointerId, event);
    else this.touches.delete(event.pointerId);
    const [first, second] = this.touches.values();
    if (!second) {
      if (this.buttons === BUTTON_BITS.right) this.sendButtons(0, []);
      else if (event.isPrimary && (this.buttons || event.type === "pointerdown")) return false;
      return true;
    }
    if (!previousDistance) this.sendButtons(0, []);
    const [clientX, clientY] = ["clientX", "clientY"].map((key) => (first[key] + second[key]) / 2);
    this.sendMove({ clientX, clientY });
    this.sendButtons(BUTTON_BITS.right, []);
    if (previousDistance) this.sendPinch(measure([first, second]) / previousDistance);
    return true;
  }

  listenToPointer() {
    const { canvas } = this;
    for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"]) {
      this.listen(canvas, type, (event) => {
        if (type === "pointerdown") {
          canvas.setPointerCapture(event.pointerId);
          this.textInput.focus({ preventScroll: true });
        }
        if (event.pointerType === "touch" && this.handleTouch(event)) return;
        if (type !== "pointercancel") this.sendMove(event);
        // A drag that began outside the canvas belongs to the page.
        if (this.buttons || type === "pointerdown") {
          this.sendButtons(event.buttons, getModifiers(event));
        }
      });
    }
    this.listen(canvas, "pointerleave", () => this.send({ type: "leave" }));
    for (const type of ["mousedown", "contextmenu", "dblclick", "gesturestart"]) {
      this.listen(canvas, type, (event) => {
        this.gestureScale = 1;
        event.preventDefault();
        event.stopPropagation();
      });
    }
    // Safari reports a trackpad pinch as a gesture; other browsers as the wheel with Ctrl.
    this.listen(canvas, "gesturechange", (event) => {
      event.preventDefault();
      if (!this.touches.size) this.sendPinch(event.scale / this.gestureScale);
      this.gestureScale = event.scale;
    });
    this.listen(canvas, "wheel", (event) => {
      // A notebook keeps scrolling until the widget has been clicked.
      if (this.isEmbedded && document.activeElement !== this.textInput) return;
      event.preventDefault();
      this.sendMove(event);
      const scale = -1 / (event.deltaMode ? 3 : PIXELS_PER_NOTCH); // a notch is three lines
      const [x, y] = [event.deltaX * scale, event.deltaY * scale];
      if (event.ctrlKey) this.sendPinch(Math.exp(Math.max(Math.min(y, 0.25), -0.25)));
      else this.send({ type: "wheel", x, y });
    });
  }

  listenToKeyboard() {
    const input = this.textInput;
    const sendKey = (event, isDown) => {
      const { code, key, repeat } = event;
      const modifiers = getModifiers(event);
      this.send({ type: "key", code, key, is_down: isDown, is_repeat: repeat, modifiers });
    };
    this.listen(input, "keydown", (event) => {
      event.stopPropagation();
      if (event.isComposing || ["Dead", "Process", "F11", "F12"].includes(event.key)) return;
      const isShortcut = getModifiers(event).includes("ctrl");
      if (isShortcut && BROWSER_SHORTCUTS.includes(event.key.toLowerCase())) return;
      if (!this.connection.hello?.can_control) return;
      if (event.key !== "Unidentified") event.preventDefault();
      sendKey(event, true);
      if (event.metaKey) sendKey(event, false); // macOS reports no release while Command is held
      if (!isShortcut && [...event.key].length === 1) this.send({ type: "text", text: event.key });
    });
    this.listen(input, "keyup", (event) => sendKey(event, false));
    for (const type of ["input", "compositionend"]) {
      this.listen(input, type, (event) => {
        if (event.isComposing || !input.value) return;
        this.send({ type: "text", text: input.value.slice(0, MAX_TEXT_LENGTH).toWellFormed() });
        input.value = "";
      });
    }
    this.listen(input, "paste", (event) => {
      event.preventDefault();
      event.stopPropagation();
      const text = event.clipboardData.getData("text/plain");
      this.send({ type: "paste", text: text.slice(0, MAX_TEXT_LENGTH).toWellFormed() });
    });
    this.listen(input, "blur", () => {
      this.buttons = 0;
      this.send({ type: "blur" });
    });
  }

  listenToDrops() {
    this.listen(this.canvas, "dragover", (event) => {
      event.preventDefault();
      event.stopPropagation();
    });
    this.listen(this.canvas, "drop", async (event) => {
      event.preventDefault();
      event.stopPropagation();
      if (this.isUploading || !this.connection.hello?.can_control) return;
      const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry());
      this.isUploading = true;
      try {
        await this.uploadFiles((await Promise.all(entries.filter(Boolean).map(listFiles))).flat());
        this.showNotice("");
      } catch (error) {
        this.showNotice(error.message, 10);
      } finally {
        this.isUploading = false;
      }
    });
  }

  async uploadFiles(files) {
    const { connection } = this;
    const { max_upload_bytes: maxBytes, max_upload_files: maxFiles } = connection.hello;
    const totalBytes = files.reduce((sum, [, file]) => sum + file.size, 0);
    if (totalBytes > maxBytes || files.length > maxFiles) {
      throw new Error(`An upload may have at most ${maxBytes >> 20} MiB in ${maxFiles} files.`);
    }
    const replies = [];
    const waitForReplies = async (remainingCount) => {
      while (replies.length > remainingCount) {
        const error = await replies.shift();
        if (error) throw new Error(error);
      }
    };
    let sentBytes = 0;
    let isComplete = false;
    try {
      for (const [path, file] of files) {
        for (let start = 0; start === 0 || start < file.size; start += UPLOAD_CHUNK_BYTES) {
          const chunk = await file.slice(start, start + UPLOAD_CHUNK_BYTES).arrayBuffer();
          if (!connection.hello) throw new Error("The upload was interrupted.");
          replies.push(new Promise((resolve) => connection.uploadCallbacks.push(resolve)));
          this.send({ type: "uploadchunk", path }, new Uint8Array(chunk));
          sentBytes += chunk.byteLength;
          this.showNotice(`Uploading… ${Math.floor((100 * sentBytes) / (totalBytes || 1))}%`);
          await waitForReplies(UPLOAD_WINDOW_CHUNKS - 1);
        }
      }
      await waitForReplies(0);
      isComplete = true;
    } finally {
      this.send({ type: "uploadend", is_complete: isComplete });
    }
  }
}

// The entry point of the page. The WebSocket has the page's URL, which includes the token.
function mountPage() {
  const url = new URL(location);
  const bookmark = url.searchParams.get("bookmark");
  url.searchParams.delete("bookmark");
  history.replaceState(null, "", url); // so that a reload keeps the current view
  url.protocol = url.protocol.replace("http", "ws");
  url.hash = "";
  const openWebSocket = ({ onPacket, onClose }) => {
    const socket = new WebSocket(url);
    socket.binaryType = "arraybuffer";
    socket.onmessage = (event) => onPacket(new DataView(event.data));
    socket.onclose = onClose;
    return socket;
  };
  document.body.style.cssText = "margin:0;overscroll-behavior:none";
  const container = appendElement(document.body, "div", "position:fixed;inset:0");
  new Viewer(container, openWebSocket, { bookmark }).textInput.focus();
}

// The entry point of anywidget. All views of a widget share one comm, so each has an id.
function mountWidget({ model, el }) {
  const openComm = ({ onPacket, onClose }) => {
    const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
    const handleClose = () => {
      model.off("msg:custom", handleMessage);
      onClose();
    };
    const handleMessage = (message, buffers) => {
      if (message.id !== id) return;
      if (message.action === "close") handleClose();
      else onPacket(buffers[0]);
    };
    model.on("msg:custom", handleMessage);
    model.send({ id, action: "open" });
    return {
      send: (packet) => model.send({ id, action: "packet" }, undefined, [packet]),
      close: () => {
        handleClose();
        model.send({ id, action: "close" });
      },
    };
  };
  const style = `position:relative;height:${model.get("height")}px;background:#14161b;`;
  const container = appendElement(el, "div", `${style}overflow:hidden;resize:vertical`);
  const viewer = new Viewer(container, openComm, { isEmbedded: true });
  viewer.listen(window, "pagehide", () => viewer.close());
  return () => viewer.close();
}

export default { render: mountWidget };
